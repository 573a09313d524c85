//! What libFuzzer calls. A panic is saved and the run goes on, so that one fault hides no other.

use std::collections::BTreeMap;
use std::ffi::{c_int, c_long};
use std::hint::black_box;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{LazyLock, Mutex};
use std::time::Duration;
use std::{env, fs, panic, process, slice, thread};

use super::{Input, TARGETS, Target};

/// Of CPU time. libFuzzer's own limit goes by the wall clock, and so by how busy the machine is.
const HANG_SECONDS: c_long = 5;
const CLOCKS_PER_SECOND: c_long = 1_000_000;

static TARGET: LazyLock<Target> = LazyLock::new(start);
static INPUTS: AtomicU64 = AtomicU64::new(0);
static HAS_ACCEPTED: AtomicBool = AtomicBool::new(false);
/// The place of the latest panic.
static PLACE: Mutex<String> = Mutex::new(String::new());
/// The length of the shortest input that has panicked at each place.
static SHORTEST: Mutex<BTreeMap<String, usize>> = Mutex::new(BTreeMap::new());

unsafe extern "C" {
    safe fn clock() -> c_long;
}

fn start() -> Target {
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        let place = panic.location().map(ToString::to_string).unwrap_or_default().replace(['/', ':'], "-");
        if !SHORTEST.lock().unwrap().contains_key(&place) {
            report(panic);
        }
        *PLACE.lock().unwrap() = place;
    }));
    thread::spawn(watch_for_a_hang);
    let name = env::var("FUZZ_TARGET").unwrap();
    TARGETS.iter().find(|(known, _)| *known == name).expect("FUZZ_TARGET names a target").1
}

/// libFuzzer saves the input when the process aborts.
fn watch_for_a_hang() {
    let (mut input, mut since) = (0, clock());
    loop {
        thread::sleep(Duration::from_millis(250));
        if input != INPUTS.load(Relaxed) {
            (input, since) = (INPUTS.load(Relaxed), clock());
        } else if clock() - since > HANG_SECONDS * CLOCKS_PER_SECOND {
            eprintln!("no answer in {HANG_SECONDS} s of CPU time");
            process::abort();
        }
    }
}

fn save(input: &[u8]) {
    let (place, mut shortest) = (PLACE.lock().unwrap().clone(), SHORTEST.lock().unwrap());
    if shortest.get(&place).is_none_or(|&length| input.len() < length) {
        fs::write(PathBuf::from(env::var_os("FUZZ_FAULTS").unwrap()).join(&place), input).unwrap();
        shortest.insert(place, input.len());
    }
}

#[cfg_attr(fuzzing, unsafe(export_name = "LLVMFuzzerTestOneInput"))]
unsafe extern "C" fn test_one_input(data: *const u8, length: usize) -> c_int {
    // SAFETY: libFuzzer lends `length` bytes for this call.
    let (input, target) = (unsafe { slice::from_raw_parts(data, length) }, *TARGET);
    INPUTS.fetch_add(1, Relaxed);
    match panic::catch_unwind(|| target(Input(input))) {
        Ok(Ok(())) if !HAS_ACCEPTED.swap(true, Relaxed) => eprintln!("an input was accepted"),
        Ok(Ok(())) => {}
        Ok(Err(refusal)) => _ = black_box(format!("{refusal:#}")),
        Err(_) => save(input),
    }
    0
}
