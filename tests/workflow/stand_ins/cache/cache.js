// As on GitHub, the key is that of the first step, and the second finds it in its state.
const { execFileSync } = require("node:child_process");
const fs = require("node:fs");
const path = require("node:path");

const folder = process.env.INPUT_PATH.replace(/^~/, process.env.HOME);
const key = process.env.STATE_key || process.env.INPUT_KEY;
const kept = path.join(process.env.STAND_IN_CACHE, key);

if (!process.env.STATE_key) {
  fs.appendFileSync(process.env.GITHUB_STATE, `key=${key}\n`);
  if (fs.existsSync(kept)) {
    fs.mkdirSync(folder, { recursive: true });
    execFileSync("tar", ["-xf", kept, "-C", folder]);
    console.log(`Cache restored from key: ${key}`);
  }
} else if (fs.existsSync(folder) && !fs.existsSync(kept)) {
  fs.mkdirSync(process.env.STAND_IN_CACHE, { recursive: true });
  execFileSync("tar", ["-cf", kept, "-C", folder, "."]);
  console.log(`Cache saved with key: ${key}`);
}
