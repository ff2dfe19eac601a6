// Tests that the main page's controls do what a user expects, and that none of them changes or loses anything unasked.

import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import {
  PHONE, button, drag, enter, eventually, field, launch, liveCanvas, near, open, pagePoint, serve, sourcePixel, touchSteps, views, watchChanges,
} from './rig.js';

let rig;
before(async () => (rig = await launch()));
after(() => rig.close());

const flags = (mount, ...specs) => ['-i', rig.ramp, '--lens', 'equidistant,fov=200', '--mount', mount, ...views(...specs)];

/** Asserts that an element lies wholly in the window, with nothing over its middle. */
async function isInSight(element) {
  assert.ok(await element.evaluate((target) => {
    const { left, top, right, bottom } = target.getBoundingClientRect();
    const isInside = left >= 0 && top >= 0 && right <= innerWidth && bottom <= innerHeight;
    return isInside && target.contains(document.elementFromPoint((left + right) / 2, (top + bottom) / 2));
  }), `${element} is out of sight`);
}

test('on a phone', async (t) => {
  const service = await serve(t, flags('wall', 'name=door', 'name=desk'));
  const page = await open(t, rig.browser, service.url, PHONE);
  await liveCanvas(page, 'door');

  await t.test('a tap on Undo counts just after a flick', async () => {
    const [x, y] = await pagePoint(page.locator('#tiles .selected canvas'), [0.1, 0.5]);
    const [session, start] = [await page.context().newCDPSession(page), Date.now() / 1000];
    // The flick has its own timestamps, so that it is quick on a slow host too.
    for (const [step, type] of ['touchStart', ...Array(5).fill('touchMove'), 'touchEnd'].entries()) {
      const touchPoints = type === 'touchEnd' ? [] : [{ x: x + 40 * step, y }];
      await session.send('Input.dispatchTouchEvent', { type, touchPoints, timestamp: start + 0.012 * step });
    }
    await page.locator('nav .undo[title*=aim]').tap();
    await page.locator('nav .redo[title*=aim]').waitFor();
    await service.reaches('door', { yaw: 0 });
  });

  await t.test('a tap or a scroll on a slider changes nothing, and a slide does', async () => {
    const slider = page.locator('.slider', { has: page.getByRole('slider', { name: 'Roll' }) });
    const finger = (...points) => touchSteps(page, slider, points.map((point) => [point]));
    await slider.scrollIntoViewIfNeeded();
    const changes = watchChanges(page);
    await finger([0.9, 0.5]);
    await finger([0.1, 0.5], [0.2, 0.5], [0.3, 0.5], [0.4, 0.5]);
    await eventually(async () => near((await service.view('door')).roll, 80, 20));
    await button(page, 'Undo').tap();
    await page.locator('nav .redo[title*=aim]').waitFor();
    await service.reaches('door', { roll: 0 });
    changes.length = 0;
    const { y } = await slider.boundingBox();
    await finger([0.9, 0.5], [0.88, 0], [0.85, -1], [0.7, -2], [0.6, -3]);
    await eventually(async () => assert.ok((await slider.boundingBox()).y < y - 20));
    assert.deepEqual(changes, []);
  });

  await t.test('the view, the banner and Undo stay in sight from every control, upright and sideways', async () => {
    await service.stop();
    await page.locator('#trouble', { hasText: 'does not answer' }).waitFor();
    for (const viewport of [PHONE.viewport, { width: 740, height: 360 }]) {
      await page.setViewportSize(viewport);
      for (const control of [page.locator('#source'), page.getByLabel('Name of a preset'), field(page, 'Roll'), button(page, 'Copy the Raw address')]) {
        await control.evaluate((element) => element.scrollIntoView({ block: 'center' }));
        for (const element of [page.locator('#tiles .selected canvas'), page.locator('#trouble'), button(page, 'Undo')]) await isInSight(element);
      }
    }
  });
});

test('on a laptop', async (t) => {
  const service = await serve(t, flags('ceiling,height=2', 'name=door,yaw=-90,pitch=-40,roll=3,fov=60', 'name=desk,yaw=180'));
  const page = await open(t, rig.browser, service.url, { viewport: { width: 1366, height: 768 } });
  const source = page.locator('#source');
  const clickSource = async (point) => {
    await source.scrollIntoViewIfNeeded();
    await page.mouse.click(...(await pagePoint(source, point)));
  };
  const project = async (label, projection) => {
    await page.locator('#keys [name=projection]').selectOption({ label });
    await service.reaches('door', { projection });
    await eventually(async () => assert.match(await page.locator('nav .undo').getAttribute('title'), /projection/));
    await eventually(async () => assert.equal(await page.locator('#keys [name=size]').inputValue(), (await service.view('door')).size ?? '256x256'));
  };
  await liveCanvas(page, 'door');

  await t.test('the frame is large, has a title, and can be enlarged', async () => {
    assert.ok((await page.getByRole('region', { name: 'Camera picture' }).locator('canvas').boundingBox()).width > 380);
    await page.locator('#enlarge-source').click();
    assert.ok((await source.boundingBox()).width > 600);
    await isInSight(page.locator('#tiles .selected canvas'));
    await page.keyboard.press('Escape');
    assert.ok((await source.boundingBox()).width < 500);
  });

  await t.test('a click on a label selects that view, and the keyboard reaches the panel of any view', async () => {
    const changes = watchChanges(page);
    await page.mouse.click(...(await pagePoint(page.locator('#outlines [data-view=desk] text'), [0.5, 0.5])));
    await page.locator('#selected-name', { hasText: 'desk' }).waitFor();
    await page.locator('figure[data-view=door] canvas').press('Enter');
    for (let step = 0; (await page.locator('#angle-yaw:focus').count()) === 0; step += 1) {
      assert.ok(step < 20);
      await page.keyboard.press('Tab');
    }
    assert.equal(await page.locator('#selected-name').textContent(), 'door');
    assert.deepEqual(changes, []);
  });

  await t.test('a decimal comma works, and what is no number is refused', async () => {
    await enter(field(page, 'Roll'), '1,5');
    await service.reaches('door', { roll: 1.5 });
    await enter(field(page, 'Roll'), '1,5,2');
    await page.locator('#toast', { hasText: 'not a number' }).waitFor();
    assert.equal(await field(page, 'Roll').inputValue(), '1.5');
  });

  await t.test('Escape cancels typing and a drag', async () => {
    await field(page, 'Roll').fill('77');
    await page.keyboard.press('Escape');
    assert.equal(await field(page, 'Roll').inputValue(), '1.5');
    const canvas = await liveCanvas(page, 'door');
    await page.mouse.move(...(await pagePoint(canvas, [0.3, 0.5])));
    await page.mouse.down();
    await page.mouse.move(...(await pagePoint(canvas, [0.7, 0.5])));
    await eventually(async () => assert.ok((await service.view('door')).yaw < -100));
    await page.keyboard.press('Escape');
    await page.mouse.up();
    await service.reaches('door', { yaw: -90, pitch: -40, roll: 1.5 });
  });

  await t.test('messages use the words of the page', async () => {
    await clickSource([0.02, 0.02]);
    await page.locator('#toast', { hasText: /^The camera sees nothing there/ }).waitFor();
    await enter(field(page, 'Field'), '200');
    await page.locator('#toast', { hasText: /^Field: “Flat” takes/ }).waitFor();
  });

  await t.test('each preset shows its key, and none is replaced without a question', async () => {
    for (const [name, yaw] of [['zoo', -80], ['apple', -90], ['zoo', -70]]) {
      await enter(field(page, 'Yaw'), String(yaw));
      await enter(page.getByLabel('Name of a preset'), name);
      await button(page, name).waitFor();
    }
    await page.locator('#question[open]', { hasText: 'already a preset named zoo' }).waitFor();
    await page.keyboard.press('Escape');
    for (const [name, yaw] of [['zoo', -80], ['apple', -90]]) {
      await page.locator('figure[data-view=door] canvas').press(await button(page, name).locator('kbd').textContent());
      await service.reaches('door', { yaw });
    }
  });

  await t.test('an odd size offers no H.264 address, but a remedy', async () => {
    await enter(page.locator('#keys [name=size]'), '161x96');
    await button(page, 'Copy the H.264 address').waitFor({ state: 'detached' });
    await button(page, 'Make it 162x96').click();
    await button(page, 'Copy the H.264 address').waitFor();
  });

  await t.test('changing the projection and back loses nothing, even over a reload', async () => {
    await project('Camera picture', 'source');
    await page.reload();
    await project('Flat', 'flat');
    await service.reaches('door', { size: '162x96', yaw: -90, pitch: -40, roll: 1.5, fov: 60 });
  });

  await t.test('a click on the frame brings that spot to the middle, whatever the projection', async () => {
    for (const [projection, point, label] of [['rectified', [0.625, 0.25], 'Rectified'], ['cylindrical', [0.75, 0.625], 'Panorama'], ['ground', [0.375, 0.25], 'Floor plan']]) {
      await service.api('PATCH', 'views/door', { projection, size: '160x96' });
      await page.locator('#keys [name=projection] :checked', { hasText: label }).waitFor({ state: 'attached' });
      await clickSource(point);
      await eventually(async () => near(await sourcePixel(await liveCanvas(page, 'door'), [0.5, 0.5]), point.map((part) => part * 256), 4));
    }
  });

  await t.test('an unrolled circle turns to a spot and reaches out to it, on a wall too', async () => {
    await service.api('PATCH', 'setup', { mount: 'wall,pitch=-10,height=2' });
    await service.api('PATCH', 'views/door', { projection: 'polar', vfov: 20, size: '160x96' });
    await field(page, 'Reach').waitFor();
    await clickSource([0.25, 0.375]);
    await eventually(async () => near((await service.api('GET', 'views/door/locate?frame=63.5,95.5')).x ?? -1, 79.5, 1));
    await service.api('PATCH', 'setup', { mount: null });
  });

  await t.test('a floor plan follows a drag', async () => {
    await service.api('PATCH', 'views/door', { projection: 'ground', size: '160x96', yaw: 90, right: 0, forward: 0, extent: 4 });
    await page.locator('.aim', { hasText: '4 m wide' }).waitFor();
    const canvas = await liveCanvas(page, 'door');
    await eventually(async () => near(await sourcePixel(canvas, [0.5, 0.5]), [128, 128], 3));
    const held = await sourcePixel(canvas, [0.3, 0.3]);
    await drag(page, canvas, [0.3, 0.3], [0.6, 0.7]);
    await eventually(async () => near(await sourcePixel(canvas, [0.6, 0.7]), held, 4));
  });

  await t.test('a click on the frame selects the nearest view if the selected one cannot turn', async () => {
    await project('Camera picture', 'source');
    await clickSource([0.3, 0.8]);
    await page.locator('#selected-name', { hasText: 'desk' }).waitFor();
  });
});

test('after a password, a copied address holds the token that the user chose and sees, and works', async (t) => {
  const tokens = { WARPLINE_TOKEN: 'steer-0123456789abcdef', WARPLINE_WATCH_TOKEN: 'watch-0123456789abcdef' };
  const service = await serve(t, flags('wall', 'name=door'), tokens);
  const httpCredentials = { username: 'any', password: tokens.WARPLINE_TOKEN };
  const page = await open(t, rig.browser, service.url, { httpCredentials, permissions: ['clipboard-read', 'clipboard-write'] });
  await button(page, 'Copy the JPEG address').click();
  await enter(page.locator('#token input'), 'wrong');
  await page.locator('#token .refusal', { hasText: 'does not accept' }).waitFor();
  await enter(page.locator('#token input'), tokens.WARPLINE_WATCH_TOKEN);
  const copied = `${service.url}views/door/snapshot.jpg?token=${tokens.WARPLINE_WATCH_TOKEN}`;
  await eventually(async () => assert.equal(await page.evaluate(() => navigator.clipboard.readText()), copied));
  assert.ok(await page.getByText(copied, { exact: true }).isVisible());
  assert.match(await page.locator('#token-note').textContent(), /watch token/);
  assert.equal((await fetch(copied)).status, 200);
});
