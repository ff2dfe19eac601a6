// Drives the set-up and the measuring tape in Chromium, against the real service.

import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { PHONE, button, drag, enter, eventually, field, launch, near, open, openStep, pagePoint, serve, touchSteps, views } from './rig.js';

let rig;
before(async () => (rig = await launch()));
after(() => rig.close());

/** Returns numbers from a mount's spec, with 0 for those that it leaves out. */
const numbersOf = (spec, ...keys) => keys.map((key) => Number(new RegExp(`${key}=([^,]+)`).exec(spec)?.[1] ?? 0));

test('the set-up, with one finger on a phone', async (t) => {
  const service = await serve(t, ['-i', rig.ramp, ...views('name=door')]);
  const page = await open(t, rig.browser, service.url, PHONE);
  const dialog = page.locator('#setup');
  const picture = dialog.locator('.stage .picture[data-picture=live]');
  const tap = (name) => button(dialog, name).tap();
  const finger = (points, beforeLifting) => touchSteps(page, picture, points.map((point) => [point]), beforeLifting);
  const holds = (check) => eventually(async () => check(await service.setup()));
  const mountIs = (spec) => holds(({ mount }) => assert.equal(mount, spec));
  /** Waits for the equidistant lens whose ellipse with this centre and these radii spans `fov`. */
  const circleIs = ([x, y, rx, ry, fov]) => holds(({ circle }) => {
    near([...circle.centre, ...circle.radii.map((radius) => (radius * fov) / circle.fov)], [x, y, rx, ry], 1);
  });
  const undo = async (label) => {
    await dialog.locator(`.undo[title="Undo: ${label}"]`).tap();
    await dialog.locator(`.redo[title="Redo: ${label}"]`).waitFor();
  };

  await t.test('a guessed lens says so, and leads to the button that straightens it', async () => {
    await button(page.locator('#guessed'), 'Straighten').tap();
    await button(dialog, 'Straighten lines').waitFor();
    await dialog.locator('#preview [data-picture=live]').waitFor();
  });

  await t.test('surface, turn and height', async () => {
    await openStep(page, 'Mount');
    await tap('Upside down');
    await enter(field(dialog, 'Height above the floor'), '2,4');
    await tap('Higher');
    await tap('Ceiling');
    await mountIs('ceiling,roll=180,height=2.45');
    await undo('mount on the ceiling');
    await mountIs('wall,roll=180,height=2.45');
    await service.reaches('door', { pitch: 0 });
  });

  await t.test('the circle follows a finger that misses its handle, under a magnifier, on a frame shown upright', async () => {
    await openStep(page, 'Circle');
    await enter(field(dialog, 'Field of view'), '190,5');
    const [x, y, radius] = [127.5, 127.5, 128];
    await circleIs([x, y, radius, radius, 190.5]);
    await finger([[0.58, 0.5], [0.62, 0.5], [0.68, 0.55]], () => dialog.locator('.loupe').waitFor());
    await circleIs([x - 25.6, y - 12.8, radius, radius, 190.5]);
    await undo('move the circle');
    await finger([[0.5, 0.02], [0.5, 0.08], [0.5, 0.12]]);
    await circleIs([x, y, radius - 25.6, radius - 25.6, 190.5]);
    await tap('Oval');
    await finger([[0.1, 0.5], [0.15, 0.5], [0.2, 0.5]]);
    await circleIs([x, y, radius - 51.2, radius - 25.6, 190.5]);
    await undo('resize the circle');
    await circleIs([x, y, radius - 25.6, radius - 25.6, 190.5]);
  });

  await t.test('lens and mount are typed, refused as text, and put back', async () => {
    await openStep(page, 'Settings');
    assert.match(await dialog.locator('#step-text').textContent(), /at the end of that file.*\[setup\.views\.door\]/s);
    await enter(page.locator('#lens-spec'), 'equidistant,<b>=1');
    await page.locator('#lens-refusal', { hasText: '<b>' }).waitFor();
    // The refusal goes when the service answers, which may be during the next tap, so that must move no control.
    const nextControl = () => page.locator('#mount-back').boundingBox();
    const place = await nextControl();
    await enter(page.locator('#lens-spec'), 'equidistant,fov=179,5');
    await circleIs([127.5, 127.5, 128, 128, 179.5]);
    await page.locator('#lens-refusal').waitFor({ state: 'hidden' });
    assert.deepEqual(await nextControl(), place);
    await tap('Put back the mount of the settings');
    await mountIs('wall');
    await enter(page.locator('#lens-spec'), 'pinhol');
    await page.locator('#lens-refusal', { hasText: 'pinhol' }).waitFor();
  });

  await t.test('the horizon is levelled by two points, by upright edges and by nudges', async () => {
    await openStep(page, 'Level');
    const tiltIs = (expected) => holds(({ mount }) => near(numbersOf(mount, 'pitch', 'roll'), expected, 0.6));
    // A horizon that falls to the right means a camera that is turned anticlockwise.
    await finger([[0.25, 0.5], [0.25, 0.47], [0.25, 0.45]]);
    await dialog.locator('.undo[title*=level]').waitFor();
    await finger([[0.75, 0.5], [0.75, 0.53], [0.75, 0.55]]);
    await tiltIs([0, -11.3]);
    await tap('Upright edges');
    // These curves are mirror images about the middle row, which then is the horizon.
    for (const across of [0.3, 0.75]) await finger([0.3, 0.5, 0.7].map((down) => [across, down]));
    await tiltIs([0, 0]);
    await undo('level the camera');
    await tiltIs([0, -11.3]);
    assert.equal(await dialog.locator('path.trace:not(.halo)').count(), 1);
    const [pitch, roll] = numbersOf((await service.setup()).mount, 'pitch', 'roll');
    await tap('Nudge clockwise');
    await tap('Nudge down');
    await holds(({ mount }) => near(numbersOf(mount, 'pitch', 'roll'), [pitch - 0.2, roll + 0.2], 0.011));
  });

  await t.test('a scene without edges offers tracing, and a fit is applied, shown and undone', async () => {
    await openStep(page, 'Straighten');
    await tap('Straighten lines');
    await page.locator('#lines-status', { hasText: 'Too few straight edges' }).waitFor();
    await finger([0.2, 0.3, 0.4, 0.5, 0.6].map((across) => [across, 0.3]));

    // The fit has its own tests. This answer stands in for one, since the picture has no edges.
    const json = { lens: 'equisolid,fov=170', mount: 'wall,pitch=-8', uncertainty: 0.84, edges: [[[0.2, 0.3], [0.6, 0.3]], [[0.2, 0.6], [0.6, 0.7]]], notes: [] };
    await page.route('**/straighten', (route) => route.fulfill({ json }));
    const [request] = await Promise.all([page.waitForRequest('**/straighten'), tap('Straighten lines')]);
    const [trace] = request.postDataJSON().traces;
    near([...trace[0], ...trace.at(-1)], [0.2, 0.3, 0.6, 0.3], 0.01);
    await page.locator('#lines-status', { hasText: '2 edges, to within about 0.8°' }).waitFor();
    assert.equal(await dialog.locator('path.edge:not(.halo)').count(), 2);
    await holds(({ typed }) => assert.match(typed, /^equisolid/));
    await page.locator('#apply-tilt').tap();
    await mountIs('wall,pitch=-8');
    await undo('level the camera');
    await undo('straighten lines');
    await holds(({ typed }) => assert.match(typed, /^equidistant/));
    assert.equal(await dialog.locator('path.edge').count(), 0);
  });
});

test('under a ceiling', async (t) => {
  const service = await serve(t, ['-i', rig.ramp, '--lens', 'equidistant,fov=180', '--mount', 'ceiling', ...views('name=door,yaw=70,pitch=-45')]);
  const page = await open(t, rig.browser, service.url);
  const picture = page.locator('#measure .picture[data-picture=live]');
  const reads = (metres) => eventually(async () => near(parseFloat(await page.locator('#distance').textContent()), metres, 0.03));
  const pick = async (...points) => {
    for (const point of points) await page.mouse.click(...(await pagePoint(picture, point)));
  };

  await t.test('measuring asks for the height, and works on a view and on the frame', async () => {
    await field(page, 'Yaw').waitFor();
    await button(page, 'Measure').click();
    await enter(page.getByLabel('Height in metres'), '2,0');
    // The view's middle row is √8 m away, and a 90° view is twice as wide as it is far.
    await pick([0.25, 0.5], [0.75, 0.5]);
    await reads(Math.sqrt(8));
    await button(page, 'Camera picture').click();
    // Halfway to the rim, the lens looks 45° from straight down.
    await pick([0.25, 0.5], [0.75, 0.5]);
    await reads(4);
    await drag(page, picture, [0.75, 0.5], [0.5, 0.5]);
    await reads(2);
    await enter(field(page, 'Height above the floor'), '3');
    await reads(3);
    await button(page, 'Done').click();
  });

  await t.test('a nudge tips the picture of the view that is shown, and keeps its heading', async () => {
    const { frame } = await service.api('GET', 'views/door/locate?yaw=70&pitch=-45');
    await openStep(page, 'Level');
    for (let press = 0; press < 5; press += 1) await button(page, 'Nudge up').press('Enter');
    await eventually(async () => near(await service.api('GET', `locate?frame=${frame}`).then(({ yaw, pitch }) => [yaw, pitch]), [70, -44], 0.05));
  });

  await t.test('the keyboard moves a handle, and Escape cancels a drag', async () => {
    const centreIs = (check) => eventually(async () => check((await service.setup()).circle.centre[0]));
    await openStep(page, 'Circle');
    await button(page, 'Centre of the circle').press('ArrowLeft');
    await centreIs((x) => near(x, 126, 0.5));
    await page.mouse.move(...(await pagePoint(page.locator('#setup .picture'), [0.4, 0.4])));
    await page.mouse.down();
    await page.mouse.move(...(await pagePoint(page.locator('#setup .picture'), [0.6, 0.4])));
    await centreIs((x) => assert.ok(x > 160));
    await page.keyboard.press('Escape');
    await page.mouse.up();
    await centreIs((x) => near(x, 126, 0.5));
    assert.ok(await page.locator('#setup').isVisible());
  });
});
