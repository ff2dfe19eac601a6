// Tests undo and redo of changes to views and presets. The tests of masks and of the set-up cover their own.

import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { button, drag, enter, eventually, field, launch, liveCanvas, open, openStep, serve, views } from './rig.js';

let rig;
before(async () => (rig = await launch()));
after(() => rig.close());

test('each gesture is one step, which can be undone and redone', async (t) => {
  const service = await serve(t, ['-i', rig.ramp, '--lens', 'equidistant,fov=200', ...views('name=door,yaw=20,sub=80x48', 'name=desk')]);
  await service.api('PUT', 'views/door/presets/gate');
  await service.api('PUT', 'views/desk/presets/chair');
  const page = await open(t, rig.browser, service.url, { viewport: { width: 900, height: 900 } });
  const canvas = await liveCanvas(page, 'door');
  const agree = () => page.locator('#agree').click();
  /** Returns all that the service would keep in a settings file. */
  const state = async () => (await service.setup()).toml;

  const gestures = {
    'a drag': () => drag(page, canvas, [0.3, 0.3], [0.6, 0.6]),
    'a held key': async () => {
      for (let repeat = 0; repeat < 3; repeat += 1) await page.keyboard.down('ArrowRight');
      await page.keyboard.up('ArrowRight');
    },
    'a slider': () => drag(page, page.locator('.slider').first(), [0.6, 0.5], [0.7, 0.5]),
    'going to a preset': () => button(page, 'gate').click(),
    'a click on the frame': () => page.locator('#source').click({ position: { x: 100, y: 100 } }),
    'a field': () => enter(page.locator('#keys [name=label]'), 'hall'),
    'replacing a preset': () => enter(page.getByLabel('Name of a preset'), 'gate').then(agree),
    'a projection': () => page.locator('#keys [name=projection]').selectOption('rectified'),
    'removing a view': async () => {
      await page.locator('#remove').click();
      await page.locator('#question[open]', { hasText: 'presets go with it: gate' }).waitFor();
      await agree();
    },
    'removing a preset': () => button(page, 'Remove chair').click().then(agree),
    'adding a view': async () => {
      await button(page, 'Add view').click();
      await enter(page.locator('#add [name=size]'), '64x48');
    },
    'saving a preset': () => page.locator('#selected-name', { hasText: 'view2' }).waitFor().then(() => enter(page.getByLabel('Name of a preset'), 'new')),
    'a reset': async () => {
      await openStep(page, 'Settings');
      await button(page, 'Reset views').click();
      await agree();
    },
  };

  /** Waits until the service's state differs from `before`, and the page has sent all that it has to send. */
  const changedFrom = (before) => eventually(async () => {
    await page.evaluate(() => import('./page/store.js').then(({ settle }) => settle()));
    const now = await state();
    assert.notEqual(now, before);
    return now;
  });
  const states = [await state()];
  for (const gesture of Object.values(gestures)) {
    await gesture();
    states.push(await changedFrom(states.at(-1)));
  }
  // A change that the service refuses is no step.
  await enter(field(page, 'Field'), '200');
  await page.locator('nav .undo[title*=reset]').waitFor();

  for (const [at, name] of [...Object.keys(gestures).entries()].reverse()) {
    await page.keyboard.press('Control+z');
    await eventually(async () => assert.equal(await state(), states[at], name));
  }
  await page.locator('nav .undo[aria-disabled=true]').waitFor();
  for (const [at, name] of Object.keys(gestures).entries()) {
    await button(page, 'Redo').click();
    await eventually(async () => assert.equal(await state(), states[at + 1], name));
  }

  // Undo leaves what somebody else has changed meanwhile.
  await (await liveCanvas(page, 'door')).click();
  await enter(field(page, 'Yaw'), '30');
  await service.reaches('door', { yaw: 30 });
  await service.api('PATCH', 'views/door', { label: 'theirs' });
  await service.api('PATCH', 'views/desk', { yaw: 5 });
  await button(page, 'Undo').click();
  await service.reaches('door', { yaw: 20, label: 'theirs' });
  await service.reaches('desk', { yaw: 5 });
});
