// Prints how many seconds a page takes from being opened until it has answered a zoom, for scripts/bench.

import { pathToFileURL } from "node:url";
import { launch, visit } from "./browser.mjs";

const browser = await launch();
try {
  await visit(browser, pathToFileURL(process.argv[2]).href, async (page) => {
    await page.click("[aria-label='Zoom in']");
    const painted = () => new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(performance.now()))));
    console.log(Number(await page.evaluate(painted)) / 1000);
  });
} finally {
  await browser.close();
}
