// The projections and the keys that frame a view, with the plain names that the page shows for them.

export const PROJECTIONS = {
  'flat': 'Flat',
  'cylindrical': 'Panorama',
  'equirect': 'Sphere (360° player)',
  'stereographic': 'Wide angle',
  'fisheye': 'Ideal fisheye',
  'polar': 'Unrolled circle',
  'ground': 'Floor plan',
  'source': 'Camera picture',
  'rectified': 'Rectified',
};

/** The label and the unit of each key that aims or zooms a view. A view has only those that its projection takes. */
export const FRAMING = {
  yaw: ['Yaw', '°'],
  pitch: ['Pitch', '°'],
  roll: ['Roll', '°'],
  fov: ['Field', '°'],
  shift: ['Shift', '°'],
  vfov: ['Reach', '°'],
  extent: ['Width', 'm'],
  right: ['Right', 'm'],
  forward: ['Forward', 'm'],
};

export const projectionOptions = () => Object.entries(PROJECTIONS).map(([value, label]) => new Option(label, value));
