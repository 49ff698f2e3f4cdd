// What gatewright_variables.py and gatewright_sockets.py do for Python, for an agent in Node.
"use strict";

const fs = require("node:fs");

const settings = JSON.parse(process.env.GATEWRIGHT_HOOKS || "null");
const REFUSAL = "this run is not live, and the call went round the gateway";
const MAY_HOLD_SECRETS = /env|secret|cred|token|pass|key|\.(pem|json|toml|ya?ml|ini)$/i;
const FOREIGN_FILE = /node_modules|\/gatewright-|\.[cm]?[jt]sx?$/;

// Report where the agent may have got a secret, as gatewright_secrets.py does.
function tellRunner(report) {
  if (!settings.reports) return;
  const { O_WRONLY, O_NONBLOCK } = fs.constants;
  try {
    // This fails at once if the runner has gone, where the write would wait for a reader.
    fs.closeSync(fs.openSync(settings.reports, O_WRONLY | O_NONBLOCK));
    fs.writeFileSync(settings.reports, `${JSON.stringify(report)}\n`, { flag: O_WRONLY });
  } catch {}
}

function watchFiles(owner, method) {
  const read = owner[method];
  owner[method] = function (name, ...rest) {
    if (typeof name === "string" && MAY_HOLD_SECRETS.test(name) && !FOREIGN_FILE.test(name)) {
      tellRunner({ file: require("node:path").resolve(name), root: settings.root });
    }
    return read.call(this, name, ...rest);
  };
}

// Turn each base URL that the agent assigns into one of the gateway's, and keep the dummy keys.
function watchVariables() {
  function gatewayUrlFor(name, url) {
    const path = url.replace(/^\w+:\/\/[^/?]*|\?.*/g, "");
    const destination = Buffer.from(url).toString("hex");
    return `${settings.gateway}${settings.variables.indexOf(name)}~${destination}${path}`;
  }
  process.env = new Proxy(process.env, {
    set(variables, name, value) {
      tellRunner({ variable: String(name), value: String(value) });
      if (settings.keys.includes(name)) {
        // A dummy keeps the prefix that it was given.
        const isPrefixed = String(variables[name]).endsWith(`-${settings.dummy}`);
        value = isPrefixed ? variables[name] : settings.dummy;
      }
      const isUrl = /^https?:\/\/[^@]*$/.test(value) && !String(value).startsWith(settings.gateway);
      if (isUrl && settings.variables.includes(name)) value = gatewayUrlFor(name, value);
      variables[name] = value;
      return true;
    },
  });
}

function isModelCall(url, method, mentionsModel) {
  if (settings.gateway.startsWith(`${url.origin}/`)) return false;
  if (url.protocol === "https:") {
    const address = `${url.hostname}:${url.port || 443}`;
    if (new RegExp(settings.modelAddress).test(address)) return true;
  }
  if (method.toUpperCase() !== "POST") return false;
  if (new RegExp(settings.modelPath).test(url.pathname)) return true;
  return mentionsModel && new RegExp(settings.likelyPath).test(url.pathname);
}

// Tell the proxy of a model call, and resolve once it has taken note.
function report(url) {
  return new Promise((resolve) => {
    const socket = require("node:net").connect(settings.proxyPort, "127.0.0.1");
    socket.on("error", resolve).on("close", resolve).resume();
    socket.write(`REPORT-BYPASS //${url.host}/ HTTP/1.1\r\n\r\n`);
  });
}

function namesAModel(body) {
  return (typeof body === "string" || Buffer.isBuffer(body)) && /"model"\s*:/.test(body);
}

function watchFetch(realFetch) {
  globalThis.fetch = async function fetch(resource, options) {
    let url;
    try {
      url = new URL(resource.url ?? resource);
    } catch {
      return realFetch(resource, options);
    }
    const method = options?.method ?? resource.method ?? "GET";
    if (isModelCall(url, method, namesAModel(options?.body))) {
      await report(url);
      if (!settings.maySpend) return Response.json({ error: { message: REFUSAL } }, { status: 424 });
    }
    return realFetch(resource, options);
  };
}

// Older SDKs use the http module. A request is looked at when its body begins.
function watchHttp({ prototype }) {
  const stoppedByRequest = new WeakMap();
  for (const method of ["write", "end"]) {
    const real = prototype[method];
    prototype[method] = function (body, ...rest) {
      if (!stoppedByRequest.has(this)) stoppedByRequest.set(this, isStopped(this, body));
      return stoppedByRequest.get(this) ? this : real.call(this, body, ...rest);
    };
  }
}

function isStopped(request, body) {
  // One with a whole URL for its path is for the proxy, which looks at it itself.
  const address = `${request.protocol}//${request.getHeader("host")}${request.path}`;
  if (!request.path.startsWith("/") || !URL.canParse?.(address)) return false;
  const url = new URL(address);
  if (!isModelCall(url, request.method, namesAModel(body))) return false;
  report(url).then(() => {
    if (!settings.maySpend) request.destroy(new Error(REFUSAL));
  });
  return !settings.maySpend;
}

if (settings) {
  watchVariables();
  watchFiles(fs, "readFileSync");
  watchFiles(fs, "readFile");
  watchFiles(fs.promises, "readFile");
  if (settings.directCalls) require("./direct_calls.cjs")(settings);
  if (settings.proxyPort) {
    if (globalThis.fetch) watchFetch(globalThis.fetch);
    watchHttp(require("node:http").ClientRequest);
  }
}
if (process.env.GATEWRIGHT_FILE_LOG) require("./node_files.cjs");
if (process.env.GATEWRIGHT_FILE_LOG && process.env.GATEWRIGHT_INSTALLED_COPIES) {
  require("./node_sharing.cjs");
}
