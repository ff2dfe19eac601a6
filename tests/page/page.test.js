// Drives the control page in Chromium, against the real service. `scripts/test.sh page` runs these tests.

import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  PHONE, PLAIN_HOST, button, drag, eventually, launch, liveCanvas, near, open, openStep, pagePoint, proxy, serve, sourcePixel, touchSteps, views,
} from './rig.js';

let rig;
before(async () => (rig = await launch()));
after(() => rig.close());

const ramp = (mount = 'wall') => ['-i', rig.ramp, '--lens', 'equidistant,fov=200', '--mount', mount];

async function start(t, flags, options) {
  const service = await serve(t, flags);
  return [service, await open(t, rig.browser, service.url, options)];
}

/** The views to drag, by mount. */
const DRAGS = {
  wall: ['projection=flat', 'roll=90', 'projection=cylindrical', 'projection=fisheye', 'projection=rectified'],
  ceiling: ['yaw=170', 'pitch=-90,fov=120', 'projection=equirect,size=240x60', 'projection=polar,size=240x60', 'projection=stereographic'],
  floor: ['projection=polar,size=240x60'],
};

for (const [mount, specs] of Object.entries(DRAGS)) {
  test(`the picture follows a drag on a ${mount} mount`, async (t) => {
    const [, page] = await start(t, [...ramp(mount), ...views(...specs)]);
    const [from, to] = [[0.42, 0.33], [0.62, 0.52]];
    for (const [at, spec] of specs.entries()) {
      await t.test(spec, async () => {
        const canvas = await liveCanvas(page, `view${at + 1}`);
        const [held, covered] = [await sourcePixel(canvas, from), await sourcePixel(canvas, to)];
        assert.throws(() => near(covered, held, 12));
        await drag(page, canvas, from, to);
        await eventually(async () => near(await sourcePixel(canvas, to), held, 4));
      });
    }
  });
}

test('the wheel, the keys and the fields steer the selected view', async (t) => {
  const [service, page] = await start(t, [...ramp(), ...views('name=door', 'name=desk')]);
  const shows = (key, value) => eventually(async () => near((await service.view('desk'))[key], value, 0.1));
  await (await liveCanvas(page, 'desk')).hover();
  await page.mouse.wheel(0, -120);
  await shows('fov', 81.44);
  await page.getByRole('spinbutton', { name: 'Field' }).fill('100');
  await (await liveCanvas(page, 'desk')).click();
  await shows('fov', 100);
  for (const key of ['ArrowRight', 'ArrowRight', 'ArrowUp', 'Shift+ArrowUp', ']', '+']) await page.keyboard.press(key);
  for (const [key, value] of Object.entries({ yaw: 10, pitch: 5.5, roll: 1, fov: 94.58 })) await shows(key, value);
  assert.equal((await service.view('door')).fov, 90);

  await page.getByRole('spinbutton', { name: 'Field' }).fill('200');
  await page.keyboard.press('Enter');
  await page.locator('#toast', { hasText: 'less than 180' }).waitFor();
  await eventually(async () => near(Number(await page.getByRole('spinbutton', { name: 'Field' }).inputValue()), 94.58, 0.1));
});

test('a click on the frame aims there, and the outline follows', async (t) => {
  const [, page] = await start(t, [...ramp('ceiling'), ...views('name=door')]);
  const canvas = await liveCanvas(page, 'door');
  const spot = await pagePoint(page.locator('#source'), [0.75, 0.625]);
  await page.mouse.click(...spot);
  await eventually(async () => near(await sourcePixel(canvas, [0.5, 0.5]), [192, 160], 4));
  await eventually(async () => near(await pagePoint(page.locator('#outlines circle'), [0.5, 0.5]), spot, 2));
  assert.ok((await page.locator('#outlines path').last().boundingBox()).width > 50);
});

test('presets are saved, recalled and removed', async (t) => {
  const [service, page] = await start(t, [...ramp(), ...views('name=door,yaw=20')]);
  const yawIs = (yaw) => eventually(async () => near((await service.view('door')).yaw, yaw, 0.01));
  const preset = '<i>Gate</i> #2 at 50%?';
  await page.getByLabel('Name of a preset').fill(preset);
  await page.keyboard.press('Enter');
  await button(page, preset).waitFor();
  for (const recall of [() => button(page, preset).click(), () => page.keyboard.press('1')]) {
    await (await liveCanvas(page, 'door')).click();
    await page.keyboard.press('ArrowLeft');
    await yawIs(15.5);
    await recall();
    await yawIs(20);
    await page.locator('.aim', { hasText: 'yaw 20°' }).waitFor();
  }
  await button(page, `Remove ${preset}`).click();
  await page.locator('#agree').click();
  await eventually(async () => assert.deepEqual((await service.view('door')).presets, []));
});

test('views are added, changed, removed and reset', async (t) => {
  const [service, page] = await start(t, [...ramp(), ...views('name=door')]);
  const namesAre = (...names) => eventually(async () => assert.deepEqual(await page.locator('figcaption b').allTextContents(), names));
  await button(page, 'Add view').click();
  await page.locator('#add [name=name]').fill('<b>x</b>');
  await page.locator('#add [name=size]').fill('120x80');
  await button(page, 'Add').click();
  await page.locator('.refusal', { hasText: '<b>x</b>' }).waitFor();
  await page.locator('#add [name=name]').fill('yard');
  await button(page, 'Add').click();
  await liveCanvas(page, 'yard');
  await page.locator('#keys [name=projection]').selectOption('cylindrical');
  await page.getByRole('spinbutton', { name: 'Shift' }).waitFor();
  assert.equal((await service.view('yard')).projection, 'cylindrical');

  await (await liveCanvas(page, 'door')).click();
  await page.locator('#remove').click();
  await page.locator('#agree').click();
  await namesAre('yard');
  await openStep(page, 'Settings');
  await button(page, 'Reset views').click();
  await page.locator('#agree').click();
  await namesAre('door');
});

test('ten views all keep moving, and a hidden tab asks for nothing', async (t) => {
  const specs = Array.from({ length: 10 }, (_, at) => `yaw=${at},size=96x48`);
  const [service, page] = await start(t, [...ramp(), ...views(...specs)], { viewport: { width: 1280, height: 1000 } });
  for (const [yaw, red] of [[50, 192], [-50, 64]]) {
    for (const { name } of await service.views()) await service.api('PATCH', `views/${name}`, { yaw });
    for (const { name } of await service.views()) {
      await eventually(async () => near(await sourcePixel(page.locator(`figure[data-view=${name}] canvas`), [0.5, 0.5]), [red, 128], 4));
    }
  }
  // A headless tab is never hidden, so the test fakes `document.hidden`.
  const hide = (value) => {
    Object.defineProperty(document, 'hidden', { value, configurable: true });
    document.dispatchEvent(new Event('visibilitychange'));
  };
  await page.evaluate(hide, true);
  let requests = 0;
  page.on('request', () => (requests += 1));
  await eventually(async () => {
    requests = 0;
    await sleep(1500);
    assert.equal(requests, 0);
  });
  await page.evaluate(hide, false);
  await page.waitForRequest(/snapshot/);
});

test('on a phone, it fits, and fingers select, drag and pinch', async (t) => {
  const [service, page] = await start(t, [...ramp(), ...views('name=door', `name=${'n'.repeat(64)}`, 'name=desk')], PHONE);
  await (await liveCanvas(page, 'desk')).tap();
  await page.locator('figure.selected[data-view=desk]').waitFor();
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);

  const canvas = await liveCanvas(page, 'desk');
  const touch = (...steps) => touchSteps(page, canvas, steps.map((fingers) => fingers.map((across) => [across, 0.5])));
  await touch([0.75], [0.6], [0.5]);
  await eventually(async () => near((await service.view('desk')).yaw, 26.57, 0.5));
  await touch([0.4, 0.6], [0.35, 0.65], [0.3, 0.7]);
  await eventually(async () => near(await service.view('desk').then(({ fov, yaw }) => [fov, yaw]), [53.13, 26.57], 0.5));
});

test('it works with a token, on plain http, under a path of a proxy', async (t) => {
  const secret = 'a+long/enough=token&0123';
  const service = await serve(t, [...ramp(), ...views('name=door')], { WARPLINE_TOKEN: secret });
  const base = `http://${PLAIN_HOST}:${await proxy(t, service, '/site/cam/')}/site/cam/`;
  const query = `?${new URLSearchParams({ token: secret })}`;
  const page = await open(t, rig.browser, base + query);
  await (await liveCanvas(page, 'door')).click();
  await page.keyboard.press('ArrowRight');
  await eventually(async () => assert.equal((await service.view('door')).yaw, 4.5));

  assert.equal(await page.evaluate(() => navigator.clipboard), undefined);
  async function pasted() {
    await page.getByLabel('Name of a preset').fill('');
    await page.keyboard.press('ControlOrMeta+v');
    return page.getByLabel('Name of a preset').inputValue();
  }
  await button(page, 'Copy the MJPEG address').click();
  await page.locator('#own-token').click();
  await page.locator('#token-note', { hasText: 'steering token' }).waitFor();
  await page.locator('#addresses', { hasText: `${base}views/door/stream${query}` }).waitFor();
  assert.equal(await pasted(), `${base}views/door/stream${query}`);
  await openStep(page, 'Settings');
  await button(page, 'Copy TOML').click();
  await page.locator('#copy-toml', { hasText: 'Copied' }).waitFor();
  await button(page, 'Done').click();
  assert.match(await pasted(), /\[setup\.views\.door\].*yaw = 4\.5/);
});

test('a watch token shows the views and no controls', async (t) => {
  const tokens = { WARPLINE_TOKEN: 'steer-0123456789abcdef', WARPLINE_WATCH_TOKEN: 'watch-0123456789abcdef' };
  const service = await serve(t, [...ramp(), ...views('name=door')], tokens);
  const page = await open(t, rig.browser, `${service.url}?token=${tokens.WARPLINE_WATCH_TOKEN}`);
  const methods = new Set();
  page.on('request', (request) => methods.add(request.method()));
  await drag(page, await liveCanvas(page, 'door'), [0.3, 0.3], [0.6, 0.6]);
  await page.keyboard.press('ArrowRight');
  await page.locator('#source').click();
  await page.locator('#addresses', { hasText: `stream?token=${tokens.WARPLINE_WATCH_TOKEN}` }).waitFor();
  await button(page, 'Measure').click();
  assert.ok(await page.locator('#measure').getByLabel('Height above the floor').isDisabled());
  await page.keyboard.press('Escape');
  await button(page, 'Set-up').click();
  await drag(page, page.locator('#setup .stage'), [0.5, 0.5], [0.6, 0.6]);
  await drag(page, page.locator('#preview canvas'), [0.5, 0.5], [0.6, 0.6]);
  assert.equal(await page.locator('#lens-spec').isEditable(), false);
  assert.deepEqual(await page.locator('#step-text button:visible, [role=tab]:visible').allTextContents(), ['Copy TOML']);
  await page.keyboard.press('Escape');
  await page.waitForRequest(/snapshot/);
  assert.deepEqual([...methods], ['GET']);
  assert.ok(await page.getByText('Watch only').isVisible());
  assert.ok(await page.locator('#open-add').isHidden());
  assert.ok(await page.locator('#open-masks').isHidden());
  assert.ok(await page.getByLabel('Sub-stream', { exact: true }).isDisabled());
  assert.ok(await page.getByRole('spinbutton', { name: 'Yaw' }).isDisabled());
});

test('it says when the service is gone, and carries on when it is back', async (t) => {
  const [service, page] = await start(t, [...ramp(), ...views('name=door')]);
  await liveCanvas(page, 'door');
  await service.stop();
  await page.locator('#trouble', { hasText: 'does not answer' }).waitFor();
  await page.locator('figure canvas[data-picture=stale]').waitFor();
  await service.start();
  await page.locator('#health', { hasText: 'Live' }).waitFor();
  await (await liveCanvas(page, 'door')).click();
  await page.keyboard.press('ArrowRight');
  await eventually(async () => assert.equal((await service.view('door')).yaw, 4.5));
});

test('it shows an alarm while frames arrive', async (t) => {
  const [, page] = await start(t, [...ramp(), ...views('name=door')]);
  await page.route('**/state', async (route) => {
    const json = await (await route.fetch()).json();
    json.warpline.alarms = ['output <b>door</b> is evicted'];
    await route.fulfill({ json });
  });
  await page.locator('#trouble', { hasText: 'output <b>door</b> is evicted' }).waitFor();
  await page.unrouteAll({ behavior: 'wait' });
  await page.locator('#trouble').waitFor({ state: 'hidden' });
});

test('a failed view shows its error on its own tile', async (t) => {
  const [, page] = await start(t, [...ramp(), ...views('name=door', 'name=hall,yaw=40')]);
  await page.route('**/api/views', async (route) => {
    const json = await (await route.fetch()).json();
    json[1].error = 'view <b>hall</b>: out of memory';
    await route.fulfill({ json });
  });
  await page.locator('figure[data-view=hall] .failure', { hasText: 'view <b>hall</b>: out of memory' }).waitFor();
  assert.equal(await page.locator('figure[data-view=door] .failure').isVisible(), false);
  await page.unrouteAll({ behavior: 'wait' });
  await page.locator('figure[data-view=hall] .failure').waitFor({ state: 'hidden' });
});

test('it says so while no frame has come', async (t) => {
  const [, page] = await start(t, ['-i', '-', ...views('name=door', 'name=whole,projection=source')]);
  await page.locator('#health', { hasText: 'No signal' }).waitFor();
  await page.locator('#trouble').waitFor();
  assert.equal(await page.locator('figure').count(), 2);
});
