// What gatewright_direct_calls.py does for Python, for an agent in Node.
"use strict";

const OVERLAP_CHARACTERS = 64;

module.exports = function install({ gateway, directCalls: settings }) {
  const matches = (pattern, text) => new RegExp(pattern).test(text);

  // Tell the runner, and resolve once it has taken note.
  function report(finding, host) {
    process.emit("gatewright.model_host", host);
    return new Promise((resolve) => {
      const socket = require("node:net").connect(settings.port, "127.0.0.1");
      socket.on("error", resolve).on("close", resolve).resume();
      socket.write(`${settings.token} ${finding} ${host}\n`);
    });
  }

  // Return a function that reads each part of a request's body, or null if this is no direct call.
  function readerFor(method, host, target) {
    const path = String(target).split("?")[0].replaceAll("%3A", ":");
    if (String(method).toUpperCase() !== "POST" || gateway.includes(`//${host}/`)) return null;
    if (matches(settings.ignoredPath, path)) {
      if (matches(settings.likelyPath, path)) process.emit("gatewright.model_host", host);
      return null;
    }
    const hasModelPath = matches(settings.modelPath, path);
    if (!hasModelPath && !matches(settings.likelyPath, path)) return null;

    const signs = new Set();
    let tail = "";
    let reported = null;
    return async function read(part) {
      const text = tail + textOf(part);
      tail = text.slice(-OVERLAP_CHARACTERS);
      for (const [sign, pattern] of Object.entries(settings.signs)) {
        if (matches(pattern, text)) signs.add(sign);
      }
      if (!hasModelPath && !(signs.has("model") && signs.has("prompt"))) return;
      const finding = signs.has("tools") ? "tools" : "text";
      if (finding === reported) return;
      reported = finding;
      await report(finding, host);
    };
  }

  if (globalThis.fetch) watchFetch(globalThis.fetch, readerFor);
  watchHttp(require("node:http").ClientRequest, readerFor);
  watchHttp2(require("node:http2"), readerFor);
};

function textOf(part) {
  if (typeof part === "string") return part;
  return part instanceof Uint8Array ? Buffer.from(part).toString("latin1") : "";
}

function watchFetch(realFetch, readerFor) {
  globalThis.fetch = async function fetch(resource, options) {
    let url;
    try {
      url = new URL(resource.url ?? resource);
    } catch {
      return realFetch(resource, options);
    }
    const read = readerFor(options?.method ?? resource.method, url.host, url.pathname);
    if (read) await read(options?.body ?? (await resource.clone?.().text()));
    return realFetch(resource, options);
  };
}

// Have `readerOf(stream)` read all that is written to the streams of `owner`.
function watchWrites(owner, readerOf) {
  for (const method of ["write", "end"]) {
    const real = owner[method];
    owner[method] = function (part, ...rest) {
      readerOf(this)?.(part);
      return real.call(this, part, ...rest);
    };
  }
}

function watchHttp({ prototype }, readerFor) {
  const readers = new WeakMap();
  watchWrites(prototype, (request) => {
    if (!readers.has(request)) {
      readers.set(request, readerFor(request.method, request.getHeader("host"), request.path));
    }
    return readers.get(request);
  });
}

// Amazon's SDK calls Bedrock over HTTP/2.
function watchHttp2(http2, readerFor) {
  const connect = http2.connect;
  http2.connect = function (authority, ...rest) {
    const session = connect.call(this, authority, ...rest);
    const host = String(authority.host ?? authority).replace(/^\w+:\/\/(.*@)?|\/.*/g, "");
    const request = session.request;
    session.request = function (headers, ...options) {
      const stream = request.call(this, headers, ...options);
      const read = readerFor(headers?.[":method"], host, headers?.[":path"]);
      if (read) watchWrites(stream, () => read);
      return stream;
    };
    return session;
  };
  const promised = require("node:util").promisify.custom;
  http2.connect[promised] = connect[promised];
}
