// Takes the pictures of the page for the docs, as PNG files in the current folder. scripts/make-pictures.sh runs this.

import { after, before, test } from 'node:test';
import { PHONE, button, launch, liveCanvas, open, openStep, serve, views } from './rig.js';

const ROOM = ['-i', 'demo,mount=ceiling', '--mount', 'ceiling', '--state-file', 'state.json', ...views(
  'name=sofa,pitch=-30,fov=85,size=640x400',
  'name=door,yaw=78,pitch=-30,fov=72,size=640x400,label=on',
  'name=rug,pitch=-80,fov=75,size=640x400',
  'name=windows,yaw=-90,pitch=-26,fov=66,size=640x400',
  'name=room,projection=cylindrical,size=1600x320',
)];

let rig;
before(async () => (rig = await launch()));
after(() => rig.close());

test('the views, on a desktop', async (t) => {
  const service = await serve(t, ROOM);
  await service.api('PUT', 'views/sofa/presets/Clock', { yaw: 45, pitch: -10, fov: 30 });
  await service.api('PUT', 'views/sofa/presets/Pictures', { yaw: 0, pitch: -25, fov: 50 });
  const page = await open(t, rig.browser, service.url, { viewport: { width: 1200, height: 860 } });
  for (const { name } of await service.views()) await liveCanvas(page, name);
  await page.waitForTimeout(2000);
  await page.screenshot({ path: 'page.png' });
});

test('the steps of the set-up, on a phone', async (t) => {
  const service = await serve(t, ROOM);
  const page = await open(t, rig.browser, service.url, PHONE);
  for (const [index, step] of ['Mount', 'Circle', 'Straighten', 'Level'].entries()) {
    await openStep(page, step);
    if (step === 'Straighten') {
      await button(page, 'Straighten lines').tap();
      await page.locator('#lines-status', { hasText: 'edges, to within' }).waitFor();
    }
    await page.waitForTimeout(2000);
    await page.screenshot({ path: `step-${index}.png` });
  }
});
