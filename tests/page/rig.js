// Starts the service and Chromium for the page's tests. The variables WARPLINE and CHROMIUM hold the paths of the two
// programs. If PAGE_FOLDER is set, the page's files come from that folder, so that an edit needs no new build.

import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import http from 'node:http';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { chromium } from 'playwright-core';

export const TIMEOUT_MS = 30000;
/**
 * A host name that Chromium resolves to loopback but does not treat as a secure context, like a camera's address on a
 * LAN.
 */
export const PLAIN_HOST = 'camera.test';
export const PHONE = { viewport: { width: 360, height: 740 }, isMobile: true, hasTouch: true };

/** Chromium takes a page that a test supplies for one from the internet, and would keep it from the service on loopback. */
const FOLDER_FLAGS = process.env.PAGE_FOLDER ? ['--disable-features=LocalNetworkAccessChecks,BlockInsecurePrivateNetworkRequests'] : [];

export const views = (...specs) => specs.flatMap((spec) => ['--view', spec.includes('size=') ? spec : `${spec},size=160x96`]);
export const field = (page, name) => page.getByRole('spinbutton', { name, exact: true });
export const button = (page, name) => page.getByRole('button', { name, exact: true });

export async function launch() {
  const browser = await chromium.launch({
    executablePath: process.env.CHROMIUM,
    args: ['--disable-gpu', '--disable-quic', '--no-proxy-server', `--host-resolver-rules=MAP ${PLAIN_HOST} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1`, ...FOLDER_FLAGS],
  });
  const folder = mkdtempSync(join(tmpdir(), 'warpline-page-'));
  const ramp = join(folder, 'ramp.png');
  writeFileSync(ramp, await paintRamp(browser));
  const close = () => browser.close().then(() => rmSync(folder, { recursive: true }));
  return { browser, ramp, close };
}

/** Returns a PNG whose red is x and whose green is y, so that a view's pixel tells where in the frame it came from. */
async function paintRamp(browser) {
  const page = await browser.newPage();
  const url = await page.evaluate(() => {
    const canvas = Object.assign(document.createElement('canvas'), { width: 256, height: 256 });
    const pixels = new ImageData(256, 256);
    for (let at = 0; at < 256 * 256; at += 1) pixels.data.set([at % 256, at >> 8, 128, 255], at * 4);
    canvas.getContext('2d').putImageData(pixels, 0, 0);
    return canvas.toDataURL();
  });
  await page.close();
  return Buffer.from(url.split(',')[1], 'base64');
}

/** Repeats `check` until it stops throwing. */
export async function eventually(check) {
  const deadline = Date.now() + TIMEOUT_MS;
  for (;;) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
      await sleep(50);
    }
  }
}

export function near(actual, expected, tolerance) {
  const worst = Math.max(...[actual].flat().map((value, at) => Math.abs(value - [expected].flat()[at])));
  assert.ok(worst <= tolerance, `${actual} is not within ${tolerance} of ${expected}`);
}

export async function serve(t, flags, variables = {}) {
  let child;
  const service = {
    port: 0,
    async start() {
      const all = ['run', '--backend', 'cpu', '--fps', '10', '--listen', `127.0.0.1:${service.port}`, ...flags];
      child = spawn(process.env.WARPLINE, all, { env: { ...process.env, ...variables }, stdio: ['pipe', 'ignore', 'pipe'] });
      let stderr = '';
      child.stderr.on('data', (text) => (stderr += text));
      service.port = await eventually(() => /http:\/\/127\.0\.0\.1:(\d+)/.exec(stderr)?.[1] ?? assert.fail(`no address in: ${stderr}`));
      service.url = `http://127.0.0.1:${service.port}/`;
    },
    async stop() {
      if (child.kill('SIGKILL')) await once(child, 'exit');
    },
    /** Calls the API as another client would, and returns the JSON of its answer. */
    async api(method, path, body) {
      const headers = { 'Content-Type': 'application/json', ...(variables.WARPLINE_TOKEN && { Authorization: `Bearer ${variables.WARPLINE_TOKEN}` }) };
      const response = await fetch(`${service.url}api/${path}`, { method, headers, body: body && JSON.stringify(body) });
      return response.ok ? response.json() : assert.fail(await response.text());
    },
    views: () => service.api('GET', 'views'),
    setup: () => service.api('GET', 'setup'),
    /** Waits until a view has these keys. Numbers may be off by `tolerance`. */
    reaches: (name, keys, tolerance = 0.01) => eventually(async () => {
      const view = await service.view(name);
      for (const [key, value] of Object.entries(keys)) {
        if (typeof value === 'number') near(view[key], value, tolerance);
        else assert.deepEqual(view[key], value);
      }
    }),
    view: async (name) => (await service.views()).find((view) => view.name === name),
  };
  t.after(() => service.stop());
  await service.start();
  return service;
}

/** Starts a reverse proxy that serves only `service`, under `prefix`, and returns the proxy's port. */
export async function proxy(t, service, prefix) {
  const server = http.createServer((request, response) => {
    if (!request.url.startsWith(prefix)) return response.writeHead(404).end();
    const { method, headers } = request;
    const onward = http.request(service.url + request.url.slice(prefix.length), { method, headers }, (answer) => {
      answer.pipe(response.writeHead(answer.statusCode, answer.headers));
    });
    return request.pipe(onward.on('error', () => response.destroy()));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => server.close().closeAllConnections());
  return server.address().port;
}

/** Replaces the page's files with those in a folder. The service still answers for the page, with its policy and cookie. */
async function serveFromFolder(page, folder) {
  await page.route(/\/page\/[^/]+$/, (route) => route.fulfill({ path: join(folder, basename(route.request().url())) }));
  await page.route(({ pathname }) => pathname.endsWith('/'), async (route) => {
    const response = await route.fetch({ url: route.request().url().replace(PLAIN_HOST, '127.0.0.1') });
    await route.fulfill(response.ok() ? { response, path: join(folder, 'index.html') } : { response });
  });
}

/**
 * Opens the page. A script error, a Content Security Policy violation or a request outside the page's path fails the
 * test.
 */
export async function open(t, browser, url, options = {}) {
  const page = await browser.newPage({ viewport: { width: 1280, height: 900 }, ...options });
  const faults = [];
  page.on('pageerror', (error) => faults.push(error.stack));
  page.on('console', (message) => /Content.Security.Policy/i.test(message.text()) && faults.push(message.text()));
  page.on('request', (request) => request.url().startsWith(new URL('.', url).href) || faults.push(request.url()));
  t.after(async () => {
    await page.close();
    assert.deepEqual(faults, []);
  });
  if (process.env.PAGE_FOLDER) await serveFromFolder(page, process.env.PAGE_FOLDER);
  await page.goto(url);
  return page;
}

/** Opens the set-up, unless it is open, and goes to one of its steps. */
export async function openStep(page, name) {
  await page.locator('figure[data-view]').first().waitFor({ state: 'attached' });
  if (await page.locator('#setup').isHidden()) await button(page, 'Set-up').click();
  await page.getByRole('tab', { name }).click();
}

/** Types into a field, and commits the text. */
export async function enter(field, text) {
  await field.fill(text);
  await field.press('Enter');
}

/** Returns a list that collects the method and the path of each change that the page sends from now on. */
export function watchChanges(page) {
  const changes = [];
  page.on('request', (request) => request.method() !== 'GET' && changes.push(`${request.method()} ${new URL(request.url()).pathname}`));
  return changes;
}

export async function liveCanvas(page, name) {
  const canvas = page.locator(`figure[data-view="${name}"] canvas[data-picture=live]`);
  await canvas.scrollIntoViewIfNeeded();
  return canvas;
}

/** Converts a point in fractions of an element to the page's coordinates. */
export async function pagePoint(element, [across, down]) {
  const { x, y, width, height } = await element.boundingBox();
  return [x + across * width, y + down * height];
}

export async function drag(page, canvas, from, to) {
  await page.mouse.move(...(await pagePoint(canvas, from)));
  await page.mouse.down();
  await page.mouse.move(...(await pagePoint(canvas, to)), { steps: 4 });
  await page.mouse.up();
}

/** Puts fingers on an element, moves them and lifts them. Each step lists the point of each finger. */
export async function touchSteps(page, element, steps, beforeLifting) {
  const session = await page.context().newCDPSession(page);
  const places = await Promise.all(steps.map((fingers) => Promise.all(fingers.map((point) => pagePoint(element, point)))));
  for (const [step, fingers] of places.entries()) {
    const touchPoints = fingers.map(([x, y], id) => ({ x, y, id }));
    await session.send('Input.dispatchTouchEvent', { type: step ? 'touchMove' : 'touchStart', touchPoints });
  }
  await beforeLifting?.();
  await session.send('Input.dispatchTouchEvent', { type: 'touchEnd', touchPoints: [] });
}

/** Returns the [x, y] in the 256x256 ramp image that a point of a canvas shows. */
export function sourcePixel(canvas, point) {
  return canvas.evaluate((element, [across, down]) => {
    const { data } = element.getContext('2d').getImageData(across * element.width, down * element.height, 1, 1);
    return [data[0], data[1]];
  }, point);
}
