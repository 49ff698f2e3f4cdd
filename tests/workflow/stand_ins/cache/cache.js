// As on GitHub, the key is that of the first step, and the second finds it in its state.
const fs = require("node:fs");
const path = require("node:path");

const folder = process.env.INPUT_PATH.replace(/^~/, process.env.HOME);
const key = process.env.STATE_key || process.env.INPUT_KEY;
const kept = path.join(process.env.STAND_IN_CACHE, key);

if (!process.env.STATE_key) {
  fs.appendFileSync(process.env.GITHUB_STATE, `key=${key}\n`);
  if (fs.existsSync(kept)) {
    fs.cpSync(kept, folder, { recursive: true, verbatimSymlinks: true });
    console.log(`Cache restored from key: ${key}`);
  }
} else if (fs.existsSync(folder) && !fs.existsSync(kept)) {
  fs.cpSync(folder, kept, { recursive: true, verbatimSymlinks: true });
  console.log(`Cache saved with key: ${key}`);
}
