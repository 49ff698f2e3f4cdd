// For an old agent in Node, log all by which it could share the change's code: the scripts and
// files that it loads, the programs that it starts, and what gatewright_sharing.py logs for Python.
"use strict";

const fs = require("node:fs");
const net = require("node:net");
const paths = require("node:path");
const processes = require("node:child_process");
const { fileURLToPath } = require("node:url");

const [logPath] = JSON.parse(process.env.GATEWRIGHT_FILE_LOG);
const installedCopies = JSON.parse(process.env.GATEWRIGHT_INSTALLED_COPIES);
const settings = JSON.parse(process.env.GATEWRIGHT_HOOKS || "{}");
const seen = new Set();

function note(use, subject) {
  if (seen.has(use + subject)) return;
  seen.add(use + subject);
  if (fs.existsSync(logPath)) fs.appendFileSync(logPath, `${JSON.stringify([use, subject, ""])}\n`);
}

function noteFile(given) {
  const isUrl = String(given).startsWith("file:");
  if (!isUrl && typeof given !== "string") return;
  const path = paths.resolve(isUrl ? fileURLToPath(given) : given);
  if (installedCopies.some((part) => path.includes(part))) note("installed", path);
  else if (!path.includes("node_modules")) note("load", path);
}

// Call `listener` with the receiver and the arguments, ahead of each call of a method.
function before(owner, name, listener) {
  owner[name] = new Proxy(owner[name], {
    apply(real, self, given) {
      try {
        listener(self, ...given);
      } catch {
        // The program's own call reports a bad argument better.
      }
      return Reflect.apply(real, self, given);
    },
  });
}

// Only the inspector hears of every script, whether it is required, imported or compiled by tsx.
function watchScripts() {
  const session = new (require("node:inspector").Session)();
  session.connect();
  session.on("Debugger.scriptParsed", ({ params: { url } }) => {
    if (url.startsWith("file:") || paths.isAbsolute(url)) noteFile(url);
  });
  session.post("Debugger.enable");
  session.post("Debugger.setSkipAllPauses", { skip: true });
  // Otherwise Node says on its way out that it waits for a debugger.
  process.once("exit", () => session.disconnect());
}

function noteConnection(socket, options) {
  const path = (Array.isArray(options) ? options[0] : options)?.path;
  socket.once("connect", () => {
    const address = socket.remotePort ? `${socket.remoteAddress}:${socket.remotePort}` : path;
    const isGateway = settings.gateway?.includes(`//${address}/`);
    const isReport = address === `127.0.0.1:${settings.directCalls?.port}`;
    if (address && !isGateway && !isReport) note("connect", address);
  });
}

function noteServer(server) {
  server.once("listening", () => {
    const address = server.address();
    note("listen", address?.port ? `${address.address}:${address.port}` : address);
  });
}

try {
  watchScripts();
} catch {
  // This Node was built without the inspector, so it counts as a program that cannot be followed.
  note("spawn", "");
}
for (const name of ["readFile", "readFileSync", "createReadStream", "open", "openSync"]) {
  before(fs, name, (_, file) => noteFile(file));
  if (fs.promises[name]) before(fs.promises, name, (_, file) => noteFile(file));
}
before(processes.ChildProcess.prototype, "spawn", () => note("spawn", ""));
for (const name of ["spawnSync", "execSync", "execFileSync"]) {
  before(processes, name, () => note("spawn", ""));
}
before(net.Socket.prototype, "connect", noteConnection);
before(net.Server.prototype, "listen", noteServer);
process.on("gatewright.model_host", (host) => note("model", host));
require("node:module").syncBuiltinESMExports?.();
