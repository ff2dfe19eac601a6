// Drives the mask editor in Chromium with a mouse, fingers and the keyboard, against the real service.

import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { PHONE, button, drag, eventually, launch, near, open, pagePoint, serve, sourcePixel, touchSteps, views } from './rig.js';

let rig;
before(async () => (rig = await launch()));
after(() => rig.close());

const TRIANGLE = [[0.2, 0.2], [0.7, 0.2], [0.2, 0.7]];

/** Starts a service with these masks, by name, and opens the editor. */
async function start(t, masks, options, flags = []) {
  const service = await serve(t, ['-i', rig.ramp, '--lens', 'equidistant,fov=200', ...views('name=door'), ...flags]);
  for (const [name, points] of Object.entries(masks)) await service.api('PUT', `masks/${name}`, { points });
  const page = await open(t, rig.browser, service.url, options);
  await button(page, 'Masks').click();
  await page.locator('#draw-mask:enabled').waitFor();
  const frame = page.locator('#mask-frame canvas[data-picture=live]');
  const click = async (point, how) => page.mouse.click(...(await pagePoint(frame, point)), how);

  /** Waits until the service has just these masks, and the editor lists them. */
  const holds = (expected) => eventually(async () => {
    const actual = await service.api('GET', 'masks');
    const sizes = (entries) => entries.map(([name, points]) => `${name} ${points.length}`).sort();
    assert.deepEqual(sizes(actual.map(({ name, points }) => [name, points])), sizes(Object.entries(expected)));
    for (const { name, points } of actual) near(points.flat(), expected[name].flat(), 0.005);
    assert.deepEqual((await page.locator('#mask-list button').allTextContents()).sort(), Object.keys(expected).sort());
  });
  return { service, page, frame, click, holds };
}

const press = async (page, ...keys) => {
  for (const key of keys) await page.keyboard.press(key);
};

test('a mouse draws, moves, reshapes, renames and deletes a mask', async (t) => {
  const { service, page, frame, click, holds } = await start(t, {});
  near(await sourcePixel(frame, [0.3, 0.3]), [77, 77], 4);
  for (const point of [...TRIANGLE, TRIANGLE[0]]) await click(point);
  await holds({ mask1: TRIANGLE });
  await eventually(async () => near(await sourcePixel(frame, [0.5, 0.25]), await sourcePixel(frame, [0.25, 0.5]), 4));

  // The mask stops at the frame's edge, and keeps its shape.
  await drag(page, frame, [0.3, 0.3], [0.05, 0.4]);
  await holds({ mask1: [[0, 0.3], [0.5, 0.3], [0, 0.8]] });
  await drag(page, frame, [0.5, 0.3], [0.6, 0.1]);
  await drag(page, frame, [0.3, 0.45], [0.7, 0.7]);
  await holds({ mask1: [[0, 0.3], [0.6, 0.1], [0.7, 0.7], [0, 0.8]] });
  await click([0, 0.3]);
  await button(page, 'Remove corner').click();
  const left = [[0.6, 0.1], [0.7, 0.7], [0, 0.8]];
  await holds({ mask1: left });
  await button(page, 'Remove corner').click();
  await page.locator('#masks .refusal', { hasText: 'at least 3' }).waitFor();

  const changes = [];
  page.on('request', (request) => request.method() !== 'GET' && changes.push(request.method()));
  await page.locator('#mask-name').fill('window');
  await press(page, 'Enter');
  await holds({ window: left });
  assert.deepEqual(changes, ['PUT', 'DELETE'], 'the area stays covered during a renaming');
  await button(page, 'Delete mask').click();
  await page.locator('#agree').click();
  await holds({});
  await button(page.locator('#masks'), 'Undo').click();
  await holds({ window: left });
  changes.length = 0;
  await press(page, 'Control+z');
  await holds({ mask1: left });
  assert.deepEqual(changes, ['PUT', 'DELETE'], 'the area stays covered while a renaming is undone');
  await press(page, 'Control+z');
  await holds({ mask1: [[0, 0.3], ...left] });
  assert.equal((await service.view('door')).yaw, 0);
});

test('Escape cancels a drag, then a drawing, and then closes the editor', async (t) => {
  const { page, frame, click, holds } = await start(t, { a: TRIANGLE });
  await page.mouse.move(...(await pagePoint(frame, [0.3, 0.3])));
  await page.mouse.down();
  await page.mouse.move(...(await pagePoint(frame, [0.5, 0.5])));
  await press(page, 'Escape');
  await page.mouse.up();
  await button(page, 'Draw a mask').click();
  for (const point of TRIANGLE) await click(point);
  await press(page, 'Escape');

  // A double click finishes a mask without adding a corner twice.
  await click([0.9, 0.9]);
  await click([0.9, 0.5]);
  await click([0.5, 0.9], { clickCount: 2 });
  await holds({ a: TRIANGLE, mask1: [[0.9, 0.9], [0.9, 0.5], [0.5, 0.9]] });
  await press(page, 'Escape');
  await page.locator('#masks').waitFor({ state: 'hidden' });
});

test('the keyboard alone makes and reshapes a mask, and steers no view', async (t) => {
  const { service, page, holds } = await start(t, {});
  async function tabTo(name, key) {
    for (let step = 0; !(await button(page, name).evaluate((element) => element === document.activeElement)); step += 1) {
      assert.ok(step < 20, `${key} never reaches ${name}`);
      await press(page, key);
    }
  }
  await tabTo('Add a box', 'Tab');
  await press(page, 'Enter');
  await holds({ mask1: [[0.4, 0.4], [0.6, 0.4], [0.6, 0.6], [0.4, 0.6]] });
  await press(page, 'ArrowRight', 'ArrowRight');
  await tabTo('Add a corner after corner 2', 'Shift+Tab');
  await press(page, 'Enter', 'ArrowRight', 'ArrowRight', 'ArrowUp');
  await tabTo('Corner 5', 'Tab');
  await press(page, 'Delete', 'ArrowDown');
  await holds({ mask1: [[0.42, 0.4], [0.62, 0.4], [0.64, 0.49], [0.62, 0.61]] });
  assert.equal((await service.view('door')).yaw, 0);
});

test('on a phone, fingers draw, drag and zoom, and the page does not scroll', async (t) => {
  const { page, frame, holds } = await start(t, {}, PHONE);
  const finger = (...points) => touchSteps(page, frame, points.map((point) => [point]));
  const box = await frame.boundingBox();
  assert.ok(box.x >= 0 && box.x + box.width <= 360 && box.width > 300);
  for (const point of TRIANGLE) await finger(point);
  await button(page, 'Finish').tap();
  await holds({ mask1: TRIANGLE });

  // A finger that lands 18 pixels off still gets the corner, and the corner does not jump to it.
  await finger([0.2, 0.755], [0.2, 0.65], [0.2, 0.555]);
  await finger([0.35, 0.3], [0.4, 0.4], [0.45, 0.5]);
  await holds({ mask1: [[0.3, 0.4], [0.8, 0.4], [0.3, 0.7]] });
  await finger([0.9, 0.95], [0.9, 0.7], [0.9, 0.5]);
  assert.deepEqual([await frame.boundingBox(), await page.evaluate(() => scrollY)], [box, 0]);

  await touchSteps(page, frame, [0.1, 0.15, 0.2].map((half) => [[0.45 - half, 0.45], [0.45 + half, 0.45]]));
  await eventually(async () => near((await frame.boundingBox()).width, 2 * box.width, 2));
  await finger([0.3, 0.4], [0.35, 0.35], [0.4, 0.3]);
  await holds({ mask1: [[0.4, 0.3], [0.8, 0.4], [0.3, 0.7]] });
});

test('it shows errors and warnings as text, and follows changes made elsewhere', async (t) => {
  // The state file's folder is a file, so nothing can be saved.
  const { service, page, frame, click, holds } = await start(t, { a: TRIANGLE }, {}, ['--state-file', `${rig.ramp}/state.json`]);
  const says = (text) => page.locator('#masks .refusal', { hasText: text }).waitFor();
  const corner = [[0.9, 0.9], [0.9, 0.5], [0.5, 0.9]];
  for (const point of corner) await click(point);
  for (const [name, refusal] of [['A', 'already a mask named a'], ['<b>x', '<b>x']]) {
    await page.locator('#mask-name').fill(name);
    await press(page, 'Enter');
    await says(refusal);
  }
  await page.locator('#mask-name').fill('b');
  await press(page, 'Enter');
  await holds({ a: TRIANGLE, b: corner });
  await page.locator('#mask-warning', { hasText: 'state.json' }).waitFor();

  await service.api('DELETE', 'masks/a');
  await service.api('PUT', 'masks/b', { points: TRIANGLE });
  await holds({ b: TRIANGLE });
  const drawn = () => page.locator('#mask-shapes polygon').getAttribute('points');
  assert.equal(await drawn(), TRIANGLE.join(' '));

  // A change that did not arrive must not look as if it hid anything.
  const inside = await pagePoint(frame, [0.3, 0.3]);
  await service.stop();
  await page.mouse.click(...inside);
  await press(page, 'ArrowRight');
  await says('does not answer');
  await eventually(async () => assert.equal(await drawn(), TRIANGLE.join(' ')));
});
