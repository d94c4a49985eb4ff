// Loaded into every Node process of the command. It gives a test runner its reporter as the runner starts.
'use strict';
const fs = require('fs');
const path = require('path');

const LINTERS = /\/node_modules\/(eslint|prettier|standard|semistandard|xo|jshint|tslint|oxlint|@biomejs\/biome)\//;
const VITEST = /\/node_modules\/vitest\/(vitest\.mjs|dist\/cli\.m?js)$/;
const JEST = /\/node_modules\/jest(-cli)?\/bin\/jest\.js$/;
const MOCHA = /\/node_modules\/mocha\/bin\/_?mocha(\.js)?$/;
const AVA = /\/node_modules\/ava\/(entrypoints\/)?cli\.m?js$/;

const { env, argv } = process;
const { mkdirSync } = fs;
const marked = new Set();
// On `process`, because that is what runners carry into the contexts where they run tests.
process.genesisMark = (folder) => {
  if (marked.has(folder)) return;
  marked.add(folder);
  try {
    mkdirSync(folder);
  } catch (error) {
    // Another process was first.
  }
};

function drop(pattern) {
  argv.splice(2, Infinity, ...argv.slice(2).filter((word) => !pattern.test(word)));
}

function runInRounds() {
  if (env.GENESIS_ROUND || !/ /.test(env.GENESIS_VARIANTS || '')) return;
  const command = [path.join(__dirname, 'rounds.sh'), argv[0], ...process.execArgv, ...argv.slice(1)];
  process.exit(require('child_process').spawnSync('sh', command, { stdio: 'inherit' }).status);
}

// A test that starts a runner itself must not report.
function claim() {
  delete env.GENESIS_PROBE_UNCLAIMED;
  const events = require('./events.cjs');
  if (events.orders.only && !events.orders.only.length) process.exit(0);
  events.begin();
  return events.orders;
}

function chooseByTitle(titles) {
  if (titles && !argv.some((word) => /^(-t|--testNamePattern)/.test(word))) argv.push(`--testNamePattern=${titles}`);
}

function prepareVitest() {
  const { only, skip, titles } = claim();
  chooseByTitle(titles);
  if (!argv.some((word) => word.startsWith('--bail'))) argv.push('--bail=0');
  drop(/^(--watch|-w|--ui)$/);
  argv.push('--reporter=default', `--reporter=${path.join(__dirname, 'vitest_reporter.mjs')}`);
  for (const file of skip) argv.push(`--exclude=${path.relative('.', file)}`);
  if (!only && !skip.length && !env.GENESIS_QUICK) return;
  drop(/^--(coverage|passWithNoTests)/);
  if (only && !only.some((file) => /-d\.\w+$/.test(file))) drop(/^--typecheck$/);
  argv.push('--coverage.enabled=false', '--passWithNoTests=true', ...(only || []));
}

function prepareJest() {
  const { only, skip, titles } = claim();
  chooseByTitle(titles);
  drop(/^(--watch(All)?|--bail(=.*)?|-b)$/);
  argv.push('--no-bail', '--reporters=default', `--reporters=${path.join(__dirname, 'jest_reporter.cjs')}`);
  if (!only && !skip.length && !env.GENESIS_QUICK) return;
  drop(/^--(coverage|collectCoverage)(=.*)?$/);
  argv.push('--coverage=false', '--passWithNoTests');
  // Unlike naming the files, this keeps to the command's own choice among them.
  const anyOf = (files) => files.map((file) => file.replace(/[^\w/]/g, '\\$&')).join('|');
  if (only) argv.push(`--testPathIgnorePatterns=^(?!(${anyOf(only)})$)`);
  if (skip.length) argv.push(`--testPathIgnorePatterns=^(${anyOf(skip)})$|/node_modules/`);
}

function prepareAva(program) {
  const { only } = claim();
  drop(/^(--watch|-w|--fail-fast)$/);
  argv.push('--no-fail-fast', ...(only || []).map((file) => path.relative('.', file)));
  require('./ava_events.cjs')(program);
}

// Mocha has room for one reporter only, so its class is changed as it loads.
function awaitMocha() {
  const Module = require('module');
  const load = Module.prototype.load;
  Module.prototype.load = function (file) {
    const returned = load.apply(this, arguments);
    if (/\/node_modules\/mocha\/lib\/mocha\.c?js$/.test(file)) require('./mocha_hooks.cjs')(this.exports, claim);
    return returned;
  };
}

// `node --test` runs each file in a process of its own.
function inFileOfNodeTest() {
  delete env.GENESIS_NODE_TEST;
  const { send, isChosen } = require('./events.cjs');
  if (!isChosen(argv[1])) process.exit(0);
  send({ file: argv[1], running: true });
  process.on('exit', () => send({ file: argv[1], running: false }));
}

if (env.GENESIS_NODE_TEST && env.NODE_TEST_CONTEXT) {
  inFileOfNodeTest();
} else if (env.GENESIS_PROBE_UNCLAIMED && argv[1] && require('worker_threads').isMainThread) {
  const program = fs.existsSync(argv[1]) ? fs.realpathSync(argv[1]) : '';
  // A run of some tests, or of rewritten code, is not there to check style.
  if (LINTERS.test(program) && (env.GENESIS_QUICK || require('./events.cjs').orders.only)) process.exit(0);
  // npm would warn about each of pnpm's settings in Genesis's npmrc, ahead of the tests' own output.
  if (/\/np[mx]-cli\.js$/.test(program) && !env.npm_config_loglevel) env.npm_config_loglevel = 'error';
  // Yarn puts a `node` of its own on the PATH, which starts this one.
  if (/\/yarn([\w.-]*|\/lib\/cli)\.c?js$/.test(program)) process.execPath = path.join(__dirname, 'bin', 'node');
  if ([VITEST, JEST, MOCHA, AVA].some((runner) => runner.test(program))) runInRounds();
  if (VITEST.test(program)) prepareVitest();
  else if (JEST.test(program)) prepareJest();
  else if (AVA.test(program)) prepareAva(program);
  else awaitMocha();
}
