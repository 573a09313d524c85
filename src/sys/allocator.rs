//! The system's allocator, with two changes. When it fails, the program ends with a message, where Rust would abort and
//! dump core. And long lists ask for huge pages, as faulting in small ones is a seventh of a large simulation's time.
#![expect(unsafe_code, reason = "stable Rust has no other hook into allocation")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::io::Write;

use super::exit::Exit;

/// Two huge pages, so that one lies wholly inside it.
const LARGE: usize = 4 << 20;

struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

/// `memory` is what `System` has just returned for `size` bytes.
#[inline(always)]
unsafe fn granted(memory: *mut u8, size: usize) -> *mut u8 {
    if memory.is_null() {
        give_up()
    }
    if size >= LARGE {
        unsafe { ask_for_huge_pages(memory) }
    }
    memory
}

/// For all of the block's pages: advice on a part would split its mapping, which then could grow only by copying.
#[cold]
unsafe fn ask_for_huge_pages(memory: *mut u8) {
    // SAFETY: `System` takes its blocks from malloc, and this advice changes no contents. A refusal does no harm.
    unsafe {
        let offset = memory.addr() % libc::sysconf(libc::_SC_PAGESIZE) as usize;
        let length = offset + libc::malloc_usable_size(memory.cast());
        libc::madvise(memory.wrapping_sub(offset).cast(), length, libc::MADV_HUGEPAGE);
    }
}

#[cold]
fn give_up() -> ! {
    _ = std::io::stderr().write_all(b"error: there is not enough memory; use less input, or allow more memory\n");
    std::process::exit(Exit::Environment as i32)
}

// SAFETY: every call goes to `System` unchanged, and so does its result.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        unsafe { granted(System.alloc(layout), layout.size()) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        unsafe { granted(System.alloc_zeroed(layout), layout.size()) }
    }

    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        unsafe { granted(System.realloc(memory, layout, size), size) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        unsafe { System.dealloc(memory, layout) }
    }
}
