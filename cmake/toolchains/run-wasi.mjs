#!/usr/bin/env -S node --no-warnings
// Runs a WASI program in Node.js, with the current folder as its own: run-wasi.mjs PROGRAM.wasm [ARGUMENT...]
import { readFileSync } from "node:fs";
import { setFlagsFromString } from "node:v8";
import * as wasi from "node:wasi";

if (parseInt(process.versions.node) < 21) setFlagsFromString("--experimental-wasm-relaxed-simd");
const args = process.argv.slice(2);
const system = new wasi.WASI({ version: "preview1", args, preopens: { ".": "." }, returnOnExit: false });
const module = new WebAssembly.Module(readFileSync(args[0]));
system.start(new WebAssembly.Instance(module, { wasi_snapshot_preview1: system.wasiImport }));
