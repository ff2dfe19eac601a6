// Tests the page's parts for recorders in Chromium: a view's addresses and stream keys, and moves that others start.

import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { PLAIN_HOST, button, drag, enter, eventually, launch, liveCanvas, near, open, serve, views } from './rig.js';

let rig;
before(async () => (rig = await launch()));
after(() => rig.close());

const flags = (...specs) => ['-i', rig.ramp, '--lens', 'equidistant,fov=200', '--mount', 'wall', ...views(...specs)];

const enterKey = (page, key, text) => enter(page.locator(`#keys [name=${key}]`), text);

test('the addresses for a recorder are copied on plain http, and hold no token', async (t) => {
  const token = 'steer-0123456789abcdef';
  const service = await serve(t, [...flags('name=door,sub=80x48'), '--rtsp-listen', '127.0.0.1:0'], { WARPLINE_TOKEN: token });
  const page = await open(t, rig.browser, `http://${PLAIN_HOST}:${service.port}/?token=${token}`);
  const forms = { RTSP: /^rtsp:\/\/[\w.]+:[1-9]\d*\/door$/, 'Sub-stream': /^rtsp:\/\/[\w.]+:[1-9]\d*\/door\/sub$/, ONVIF: /^http:\/\/[\w.]+:\d+\/onvif\/device_service$/ };
  for (const [label, form] of Object.entries(forms)) {
    await button(page, `Copy the ${label} address`).click();
    await page.getByLabel('Name of a preset').fill('');
    await page.keyboard.press('ControlOrMeta+v');
    const pasted = await page.getByLabel('Name of a preset').inputValue();
    assert.match(pasted, form);
    assert.ok(await page.getByText(pasted, { exact: true }).isVisible());
  }
  assert.ok(await page.locator('#no-rtsp').isHidden());
});

test('the fields set and remove a label, a sub-stream, a bitrate and a tour', async (t) => {
  const service = await serve(t, flags('name=door'));
  const page = await open(t, rig.browser, service.url);
  await page.locator('#no-rtsp', { hasText: 'rtsp_listen' }).waitFor();
  const typed = { label: '<b>{view}</b>, "a=b"', sub: '80x48', bitrate: '1.5M', tour: '30s' };
  const holds = (expected) => eventually(async () => {
    const view = await service.view('door');
    assert.deepEqual(Object.keys(typed).map((key) => view[key] ?? null), expected);
  });
  for (const [key, text] of Object.entries(typed)) await enterKey(page, key, text);
  await holds([typed.label, '80x48', 1500000, 30]);
  await page.reload();
  await page.locator('#idle-tour').waitFor();
  for (const [key, text] of Object.entries(typed)) assert.equal(await page.locator(`#keys [name=${key}]`).inputValue(), text);

  await enterKey(page, 'sub', 'small');
  await page.locator('#toast', { hasText: 'small' }).waitFor();
  await eventually(async () => assert.equal(await page.locator('#keys [name=sub]').inputValue(), '80x48'));
  for (const key of Object.keys(typed)) await enterKey(page, key, '');
  await holds([null, null, null, null]);
});

test('the page follows a move that another client starts, and steers on from where the view is', async (t) => {
  const service = await serve(t, flags('name=door'));
  const page = await open(t, rig.browser, service.url);
  const canvas = await liveCanvas(page, 'door');
  const shownYaw = async () => Number(await page.getByRole('spinbutton', { name: 'Yaw' }).inputValue());
  /** Waits until the view stands still at this yaw and field. The glides are so slow that they add under a degree. */
  const restsAt = (expected) => eventually(async () => {
    const { yaw, fov, moving } = await service.view('door');
    near([yaw, fov], expected, 2);
    assert.equal(moving, false);
  });

  await service.api('PATCH', 'views/door', { yaw: 80, glide: 20 });
  await eventually(async () => near(await shownYaw(), 20, 19));

  // The page has no time to poll between this jump and the drag.
  await service.api('PATCH', 'views/door', { yaw: -40 });
  await service.api('PATCH', 'views/door', { yaw: 0, fov: 60, glide: 600 });
  await drag(page, canvas, [0.75, 0.5], [0.5, 0.5]);
  await restsAt([-40 + 26.57, 90]);

  await service.api('PATCH', 'views/door', { yaw: 30 });
  await service.api('PATCH', 'views/door', { yaw: 0, fov: 60, glide: 600 });
  await eventually(async () => near(await shownYaw(), 30, 1));
  await page.keyboard.press('ArrowRight');
  await restsAt([34.5, 90]);
});
