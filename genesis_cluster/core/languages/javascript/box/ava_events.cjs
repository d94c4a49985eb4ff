// AVA takes no reporters, so this listens to the emitter that its own reporter listens to.
'use strict';
const { createRequire } = require('module');
const { pathToFileURL } = require('url');
const { send, result, describe, isChosen } = require('./events.cjs');

const OUTCOMES = { 'test-passed': 'PASSED', 'test-failed': 'FAILED' };
const STOPS_THE_FILE = ['hook-failed', 'uncaught-exception', 'unhandled-rejection', 'internal-error'];
const pending = new Map();
const failed = new Set();

function failure(error) {
  if (!error) return [];
  const details = (error.formattedDetails || error.values || []).map((each) => `${each.label}\n${each.formatted}`);
  const isAssertion = error.avaAssertionError || error.type === 'ava';
  const told = isAssertion ? error.message : error.formattedError || error.formatted || describe(error);
  return [[told, ...details].filter(Boolean).join('\n'), error.stack];
}

function fileFailed(file, ...why) {
  if (!failed.has(file)) result(file, [], 'NOT_COLLECTED', 0, ...why);
  failed.add(file);
}

function listen({ type, testFile: file, title, skip, todo, duration, err }) {
  if (type === 'timeout') {
    for (const [each, titles] of pending) {
      for (const name of titles) result(each, [name], 'FAILED', 0, 'AVA timed out');
      titles.clear();
    }
  }
  if (!file || !isChosen(file)) return;
  if (!pending.has(file)) {
    pending.set(file, new Set());
    send({ file, running: true });
  }
  if (type === 'selected-test') {
    if (skip || todo) result(file, [title], 'SKIPPED');
    else pending.get(file).add(title);
  } else if (OUTCOMES[type]) {
    pending.get(file).delete(title);
    result(file, [title], OUTCOMES[type], duration / 1000, ...failure(err));
  } else if (STOPS_THE_FILE.includes(type)) {
    fileFailed(file, ...failure(err));
  } else if (type === 'worker-failed' || type === 'worker-finished') {
    if (type === 'worker-failed') fileFailed(file, ...(err ? failure(err) : ['its process ended early']));
    send({ file, running: false });
  }
}

module.exports = async function hook(program) {
  const { default: Emitter } = await import(pathToFileURL(createRequire(program).resolve('emittery')));
  const { emit } = Emitter.prototype;
  Emitter.prototype.emit = function (name, event) {
    if (name === 'stateChange' && this.constructor.name === 'RunStatus') listen(event);
    return emit.apply(this, arguments);
  };
};
