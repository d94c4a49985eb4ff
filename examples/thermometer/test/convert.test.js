import assert from "node:assert/strict";
import test from "node:test";

import { toFahrenheit, toKelvin } from "../convert.js";

test("water freezes at 32 °F and boils at 212 °F", () => {
  assert.equal(toFahrenheit(0), 32);
  assert.equal(toFahrenheit(100), 212);
});

test("water freezes at 273.15 K", () => {
  assert.equal(toKelvin(0), 273.15);
});
