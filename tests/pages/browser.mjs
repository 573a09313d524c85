// A browser that reaches nothing but loopback. EPUMGMT_BROWSER=firefox-esr takes Firefox in place of Chromium.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import puppeteer from "puppeteer-core";

/** @import { Browser, Page, Viewport } from "puppeteer-core" */

const PROGRAM = process.env.EPUMGMT_BROWSER ?? "chromium";
export const IS_FIREFOX = PROGRAM.includes("firefox");

export const DESKTOP = { width: 1200, height: 900 };
export const PHONE = { width: 360, height: 740 };

const CHROMIUM_FLAGS = [
  "--disable-gpu",
  "--disable-quic",
  "--no-first-run",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
  "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
  ...(process.getuid?.() === 0 ? ["--no-sandbox"] : []),
];
const FIREFOX_SETTINGS = { "network.dns.disabled": true, "network.trr.mode": 5, "network.proxy.type": 0 };

/** @type {(firefoxSettings?: Record<string, unknown>) => Promise<Browser>} */
export function launch(firefoxSettings = {}) {
  const executablePath = execFileSync("which", [PROGRAM], { encoding: "utf8" }).trim();
  const extraPrefsFirefox = { ...FIREFOX_SETTINGS, ...firefoxSettings };
  const own = IS_FIREFOX ? { browser: /** @type {const} */ ("firefox"), extraPrefsFirefox } : { args: CHROMIUM_FLAGS };
  // The limits only turn a hang into a failure.
  return puppeteer.launch({ executablePath, timeout: 180_000, ...own });
}

/**
 * Opens a page for `use`, and fails if its script did, or if it loaded anything.
 * @type {(browser: Browser, url: string, use: (page: Page) => Promise<void>, viewport?: Viewport) => Promise<void>}
 */
export async function visit(browser, url, use, viewport = DESKTOP) {
  const page = await browser.newPage();
  /** @type {string[]} */
  const troubles = [];
  page.setDefaultTimeout(60_000);
  page.on("pageerror", (error) => troubles.push(String(error)));
  page.on("console", (message) => message.type() === "error" && troubles.push(message.text()));
  page.on("request", (request) => {
    // Firefox has a font of its own in a data URL.
    if (!request.isNavigationRequest() && !request.url().startsWith("data:"))
      troubles.push(`it loads ${request.url()}`);
  });
  try {
    await page.setViewport(viewport);
    await page.goto(url);
    await use(page);
  } finally {
    await page.close();
    assert.deepEqual(troubles, []);
  }
}
