// The pages, used in a browser as a reader would use them. EPUMGMT_BINARY names the program that writes them.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { after, before, test } from "node:test";
import { fileURLToPath, pathToFileURL } from "node:url";
import { DESKTOP, IS_FIREFOX, launch, PHONE, visit } from "./browser.mjs";

/** @import { Browser, Page, Viewport } from "puppeteer-core" */

const MARKUP = "</script><img/src=x><!--";
/** The second at which three of four workers die, in a run of six hours. */
const KILL = 10_801;
const CHROMIUM_ONLY = { skip: IS_FIREFOX };

const folder = fs.mkdtempSync(path.join(os.tmpdir(), "epu-pages-"));
/** @type {Browser} */
let browser;

/** @type {(name: string, text: string) => void} */
const write = (name, text) => fs.writeFileSync(path.join(folder, name), text);

/** @type {(line: string, ...more: string[]) => string} */
function epumgmt(line, ...more) {
  const env = { ...process.env, EPUMGMT_HOME: folder };
  const binary = process.env.EPUMGMT_BINARY ?? assert.fail("EPUMGMT_BINARY is not set");
  const ran = spawnSync(binary, [...line.split(" "), ...more], { cwd: folder, env, encoding: "utf8" });
  assert.ok(ran.status === 0 || ran.status === 6, `${line}: ${ran.stderr}`);
  return ran.stdout;
}

/** @type {(run: string, table: string) => Record<string, string>[]} */
function exported(run, table) {
  const [header, ...rows] = epumgmt(`export -n ${run} --table ${table}`)
    .trim()
    .split("\n")
    .map((row) => row.split(","));
  return rows.map((row) => Object.fromEntries(header.map((name, place) => [name, row[place]])));
}

before(async () => {
  const submits = Array.from({ length: 2160 }, (_, job) => `SUBMIT ${job * 10} 1 25 ${job}\n`);
  write("day.def", `${submits.join("")}KILL ${KILL} 3\nPAUSE 3602 1 12\nNO_CAPACITY 18000 600\n`);
  write("plan.yaml", "pool: {boot: 4m}\ncontroller: {policy: {type: preserve-n, n: 4}}\nchecks: {max_wait: 30s}\n");
  epumgmt("simulate -n day -p plan.yaml -f day.def");
  epumgmt("report -n day -o day.html");

  write("short.def", "SUBMIT 0 8 30 0\n");
  const runs = [1, 2, 3, 4, 5, 6].map((n) => {
    epumgmt(`simulate -n a-run-with-${n}-workers -p plan.yaml -f short.def --set controller.policy.n=${n}`);
    return `a-run-with-${n}-workers`;
  });
  epumgmt("compare -o comparison.html", ...runs);
  const settings = "controller.policy.n=1,8 pool.slots=1,2 pool.boot=1s,1m controller.interval=1s,5s".split(" ");
  epumgmt("sweep -p plan.yaml -f short.def --seeds 2 -o sweep.html", ...settings.flatMap((set) => ["--set", set]));

  write(
    "sacct.txt",
    `JobID|User|State|Submit|Start|End|NCPUS|Elapsed|TotalCPU\n1_2|${MARKUP}|FAILED|1700000000|1700000009|1700000069|2|01:00|00:01`,
  );
  epumgmt("import -n marked --sacct sacct.txt --zone UTC");
  epumgmt("report -n marked -o marked.html");
  epumgmt("whitespace --sacct sacct.txt --state all --html whitespace.html");

  fs.copyFileSync(
    fileURLToPath(new URL("../fixtures/monitor/format-1.sqlite", import.meta.url)),
    path.join(folder, "history"),
  );
  epumgmt("monitor --history history mark --at 2026-12-25T17:16:17Z", MARKUP);
  epumgmt("monitor --history history pages www --no-whitespace --zone America/New_York --until 2026-12-25T17:22Z");
  browser = await launch();
});

after(async () => {
  await browser?.close();
  fs.rmSync(folder, { recursive: true });
});

/** @type {(name: string) => string} */
const urlOf = (name) => pathToFileURL(path.join(folder, name)).href;
/** @type {(name: string, use: (page: Page) => Promise<void>, viewport?: Viewport) => Promise<void>} */
const open = (name, use, viewport) => visit(browser, urlOf(name), use, viewport);
/** @type {(page: Page, selector: string) => Promise<string[]>} */
const texts = (page, selector) => page.$$eval(selector, (found) => found.map((element) => element.textContent ?? ""));

/** Waits for an element whose text matches. @type {(page: Page, selector: string, pattern: RegExp) => Promise<void>} */
async function sees(page, selector, pattern) {
  /** @type {(selector: string, source: string) => boolean} */
  const matches = (selector, source) =>
    [...document.querySelectorAll(selector)].some((element) => RegExp(source).test(element.textContent ?? ""));
  await page.waitForFunction(matches, { polling: 50 }, selector, pattern.source).catch(async () => {
    assert.fail(`no ${pattern} in ${selector}: ${await texts(page, selector)}`);
  });
}

/** In seconds, as the toolbar says. @type {(page: Page) => Promise<number[]>} */
async function shownTime(page) {
  const [text] = await texts(page, ".tools output");
  const sizes = { d: 86400, h: 3600, m: 60, s: 1 };
  const parts = (/** @type {string} */ end) => [...end.matchAll(/([\d.]+)([dhms])/g)];
  return text
    .split(" to ")
    .map((end) =>
      parts(end).reduce((sum, [, count, unit]) => sum + Number(count) * sizes[/** @type {"s"} */ (unit)], 0),
    );
}

/** Scrolls to a graph, and gives the places in the window of shares of its frame. @type {(page: Page, id: string) => Promise<(across: number, down?: number) => [number, number]>} */
async function frameOf(page, id) {
  const { x, y, width, height } = await page.$eval(`#${id}`, (figure) => {
    figure.scrollIntoView();
    return figure.querySelector("path[stroke='#8c8c8c'][stroke-width='0.8']")?.getBoundingClientRect().toJSON();
  });
  return (across, down = 0.5) => [Math.round(x + width * across), Math.round(y + height * down)];
}

/** @type {(page: Page, from: [number, number], to: [number, number]) => Promise<void>} */
async function drag(page, from, to) {
  await page.mouse.move(...from);
  await page.mouse.down();
  await page.mouse.move(...to, { steps: 2 });
  await page.mouse.up();
}

const worstJob = () => exported("day", "jobs").reduce((a, b) => (Number(b.wait_s) > Number(a.wait_s) ? b : a));

test("the first finding leads to the worst window, its fault, its job and that job's worker", () =>
  open("day.html", async (page) => {
    const worst = worstJob();
    await page.click(".finding a[data-from]");
    const [from, to] = await shownTime(page);
    assert.ok(from < KILL && Number(worst.submit_s) < to && to - from < 5400, `${from} to ${to}`);
    await sees(page, "[data-listing=faults] [role=status]", /^3 faults in the time/);
    await sees(page, "[data-listing=decisions] tbody", /launched 3/);

    const at = await frameOf(page, "stacked-vms");
    await page.mouse.move(...at((KILL - from) / (to - from)));
    await sees(page, "#stacked-vms .reading", /Worker kill/);
    await page.mouse.move(...at((KILL + 120 - from) / (to - from)));
    await sees(page, "#stacked-vms .reading", /Running jobs 1Running workers 1Paused 0Starting 3/);

    await page.click("[data-listing=jobs] a[data-job]");
    await sees(page, "dialog[open]", RegExp(`Job ${worst.job}Submitted.*Wait${worst.wait_s} s`));
    const { node } = exported("day", "attempts").filter(({ job }) => job === worst.job)[0];
    await page.click("dialog a[data-worker]");
    await sees(page, "dialog[open]", RegExp(`Worker ${node}Requested.*Ready.*attempts`));
    await page.keyboard.press("Escape");
    await page.evaluate(() => history.back());
    await sees(page, "[data-listing=faults] [role=status]", /^5 faults\.$/);
  }));

test("a drag zooms every graph over time, Shift pans, and the address keeps the stretch", () =>
  open("day.html", async (page) => {
    const [, end] = await shownTime(page);
    const at = await frameOf(page, "waits");
    await drag(page, at(17_700 / end), at(18_900 / end));
    const [from, to] = await shownTime(page);
    assert.ok(Math.abs(from - 17_700) < 40 && Math.abs(to - 18_900) < 40, `${from} to ${to}`);
    for (const graph of ["stacked-vms", "timeline", "scaler"]) {
      await sees(page, `#${graph} text`, /^5h5m$/);
    }
    await sees(page, "#stacked-vms text", /^No capacity$/);
    await page.keyboard.down("Shift");
    const again = await frameOf(page, "waits");
    await drag(page, again(0.75), again(0.25));
    await page.keyboard.up("Shift");
    const panned = await shownTime(page);
    assert.ok(Math.abs(panned[0] - (from + to) / 2) < 5, `${panned}`);
    await page.waitForFunction((start) => Number.parseFloat(location.hash.slice(3)) > start, {}, from + 60);
    await page.reload();
    assert.deepEqual(await shownTime(page), panned);

    await page.click("[aria-label='Zoom in']");
    await sees(page, "#timeline text", /^5h1[46]m$/);
    const caption = await page.$eval("#timeline", (figure) => {
      figure.scrollIntoView();
      const text = figure.querySelector("text[fill='#ffffff']");
      return { job: text?.textContent, ...text?.getBoundingClientRect().toJSON() };
    });
    await page.mouse.click(Math.round(caption.x + 4), Math.round(caption.y + 6));
    await sees(page, "dialog[open] h2", RegExp(`^Job ${caption.job}$`));
  }));

test("the keyboard alone zooms, reads, opens a job, sorts and searches", () =>
  open("day.html", async (page) => {
    await page.focus("#waits");
    for (const key of /** @type {const} */ (["+", "+", "ArrowLeft"])) await page.keyboard.press(key);
    const [from, to] = await shownTime(page);
    assert.ok(from > 8000 && to < 14_000, `${from} to ${to}`);
    await sees(page, "#waits .reading", /Job \d+First start [\d.]+ s/);
    const job = (await texts(page, "#waits .reading strong"))[0];
    await page.keyboard.press("Enter");
    await sees(page, "dialog[open] h2", RegExp(`^${job}$`));
    await page.keyboard.press("Escape");
    await page.keyboard.press("0");
    await sees(page, "[data-listing=jobs] [role=status]", /^The first 20 of 2160 jobs\.$/);

    const firstJob = async () => (await texts(page, "[data-listing=jobs] td"))[0];
    assert.equal(await firstJob(), worstJob().job);
    await page.focus("[data-listing=jobs] input");
    await page.keyboard.press("Tab");
    await page.keyboard.press("Enter");
    assert.equal(await firstJob(), "0");
    await page.keyboard.press("Enter");
    assert.equal(await firstJob(), "2159");
    await page.type("[data-listing=jobs] input", "1234");
    assert.deepEqual((await texts(page, "[data-listing=jobs] td")).slice(0, 2), ["1234", "3h25m40s"]);
  }));

test("a run that is too large to hold whole keeps its worst job, and the jobs around it", () => {
  const submits = Array.from({ length: 4000 }, (_, step) => `SUBMIT ${step * 80} 8 25 ${step * 8}\n`);
  write("large.def", `${submits.join("")}KILL 200001 3\n`);
  epumgmt("simulate -n large -p plan.yaml -f large.def --set checks.max_wait=1d");
  epumgmt("report -n large -o large.html");
  return open("large.html", async (page) => {
    await sees(page, "[data-listing=jobs] [role=status]", /The page holds [\d,]+ of 32,000/);
    await page.click("[data-listing=jobs] a[data-from]");
    const [from, to] = await shownTime(page);
    assert.ok(from < 200_001 && 200_001 < to && to - from < 5000, `${from} to ${to}`);
    const [all] = await texts(page, "#timeline figcaption");
    assert.match(all, /Thinned/);
    await page.focus("#timeline");
    await page.keyboard.press("+");
    await page.keyboard.press("+");
    await page.keyboard.press("Enter");
    await sees(page, "dialog[open] h2", /^Job 20\d{3}$/);
  });
});

test("users' text stays text", async () => {
  await open("marked.html", async (page) => {
    await page.click("[data-listing=jobs] a[data-job]");
    assert.ok((await texts(page, "dialog dd")).includes(MARKUP));
    assert.equal(await page.$("img"), null);
  });
  await open("www/hour.html", async (page) => {
    const labels = await texts(page, "#cores text");
    assert.ok(labels.includes(MARKUP) && labels.includes("upgraded Slurm"), `${labels}`);
    assert.equal(await page.$("img"), null);
  });
});

test("the monitor's plots give exact values in its zone, and another period opens at the same plot", () =>
  open("www/index.html", async (page) => {
    await page.click("a[data-from]");
    await sees(page, ".tools output", /^2026-12-25 12:13:\d\d to 2026-12-25 12:19:\d\d$/);
    await page.click("[aria-label='Show all']");
    const at = await frameOf(page, "cores");
    await page.mouse.move(...at(57 / 60));
    await sees(page, "#cores .reading", /^2026-12-25 12:1[89]:\d\d.*Total 6/);
    await Promise.all([page.waitForNavigation(), page.click("nav a[href^=year]")]);
    const top = await page.$eval("#cores", (figure) => figure.getBoundingClientRect().top);
    assert.ok(top > 0 && top < 150, `${top}`);
    assert.ok((await texts(page, "#cores text")).join(" ").includes("Jan 2026 Feb Mar"));
  }));

const PAGES = ["day", "comparison", "sweep", "whitespace", "www/day", "www/changes"].map((name) => `${name}.html`);

/** The cells and graphs that reach beyond the window, and the texts too small to read. @type {(page: Page) => Promise<string[]>} */
function misfits(page) {
  return page.$$eval("th, td, figure svg, figure text", (found) => {
    const misfits = found.filter((element) => {
      const { right, height } = element.getBoundingClientRect();
      return (
        right > document.documentElement.clientWidth + 1 ||
        (element.tagName === "text" && element.textContent && !element.hasAttribute("transform") && height < 8)
      );
    });
    return misfits.map((element) => element.outerHTML.slice(0, 100));
  });
}

/** Only Chromium can be told to act as if it printed. @type {(page: Page) => Promise<void>} */
async function checkPrint(page) {
  // What A4 leaves between margins of 15 mm.
  await page.setViewport({ ...DESKTOP, width: 680 });
  const [session, features] = [await page.createCDPSession(), [{ name: "prefers-color-scheme", value: "dark" }]];
  const shade = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  await session.send("Emulation.setEmulatedMedia", { features });
  assert.equal(await shade(), "rgb(20, 20, 20)");
  await session.send("Emulation.setEmulatedMedia", { media: "print", features });
  await page.evaluate(() => dispatchEvent(new Event("beforeprint")));
  assert.equal(await shade(), "rgb(255, 255, 255)");
  assert.deepEqual(await misfits(page), []);
}

for (const name of PAGES) {
  /** @type {(page: Page) => Promise<void>} */
  const check = async (page) => {
    assert.deepEqual(await misfits(page), []);
    if (name === "sweep.html") assert.ok(await (await page.$("td[data-name=passed]"))?.isVisible());
    if (!IS_FIREFOX) await checkPrint(page);
  };
  test(`${name} has whole graphs and every column on a phone and in print, which is never dark`, () =>
    open(name, check, PHONE));
}

test("a finger reads values and zooms", CHROMIUM_ONLY, () => {
  /** @type {(page: Page) => Promise<void>} */
  const touch = async (page) => {
    const at = await frameOf(page, "stacked-vms");
    await page.touchscreen.tap(...at(0.3));
    await sees(page, "#stacked-vms .reading", /Running workers 4/);
    const finger = await page.touchscreen.touchStart(...at(0.4));
    for (const share of [0.5, 0.6]) await finger.move(...at(share));
    await finger.end();
    await sees(page, ".tools output", /^2h2\d.* to 3h[34]/);
  };
  return open("day.html", touch, { ...PHONE, hasTouch: true, isMobile: true });
});

test("without scripts the report has its findings, graphs and worst jobs", CHROMIUM_ONLY, () =>
  visit(browser, "about:blank", async (page) => {
    await page.setJavaScriptEnabled(false);
    await page.goto(urlOf("day.html"));
    assert.equal(await page.$(".tools"), null);
    assert.ok((await texts(page, ".finding")).length > 0 && (await texts(page, "#waits text")).includes("Worker kill"));
    assert.equal((await texts(page, "[data-listing=jobs] td"))[0], worstJob().job);
  }),
);
