// What gatewright_files.py does for Python, as far as an agent in Node uses the `fs` module.
// Its imports and its native modules go unseen, so it still counts as an untraced program.
"use strict";

const fs = require("node:fs");
const paths = require("node:path");
const { fileURLToPath } = require("node:url");

const [logPath, repository] = JSON.parse(process.env.GATEWRIGHT_FILE_LOG);
const { appendFileSync, statSync } = fs;
const seen = new Set();
// For each function, the use of each of its first arguments.
const USES = {
  readFile: ["read"],
  createReadStream: ["read"],
  readdir: ["list"],
  opendir: ["list"],
  writeFile: ["write"],
  appendFile: ["write"],
  createWriteStream: ["write"],
  truncate: ["write"],
  mkdir: ["write"],
  unlink: ["write"],
  rm: ["write"],
  rename: ["write", "write"],
  copyFile: ["read", "write"],
};

function stampOf(path) {
  const status = statSync(path, { bigint: true, throwIfNoEntry: false });
  return status ? `${status.size}:${status.mtimeNs}:${status.ctimeNs}` : "";
}

function note(use, given) {
  if (typeof given !== "string" && !(given instanceof URL)) return;
  try {
    const path = paths.resolve(given instanceof URL ? fileURLToPath(given) : given);
    const isOwn = (path + paths.sep).startsWith(repository + paths.sep);
    if (!isOwn || path === logPath || path.includes("node_modules") || seen.has(use + path)) return;
    seen.add(use + path);
    if (stampOf(logPath)) appendFileSync(logPath, `${JSON.stringify([use, path, stampOf(path)])}\n`);
  } catch {
    // The program's own call reports a bad path better.
  }
}

function usesOfOpen(flags) {
  if (typeof flags === "number") return [flags & 3 ? "update" : "read"];
  if (typeof flags !== "string" || !/[wa+]/.test(flags)) return ["read"];
  return [/^[ra].*\+/.test(flags) ? "update" : "write"];
}

function watch(owner, name, usesOf) {
  if (typeof owner[name] !== "function") return;
  owner[name] = new Proxy(owner[name], {
    apply(real, self, given) {
      usesOf(given).forEach((use, place) => note(use, given[place]));
      return Reflect.apply(real, self, given);
    },
  });
}

for (const name of [...Object.keys(USES), "open"]) {
  const usesOf = (given) => USES[name] ?? usesOfOpen(given[1]);
  watch(fs, name, usesOf);
  watch(fs, `${name}Sync`, usesOf);
  watch(fs.promises, name, usesOf);
}
require("node:module").syncBuiltinESMExports?.();
