// Puts the service's errors, which name the keys of its API, into the words that the page uses.

import { ApiError } from './api.js';
import { FRAMING, PROJECTIONS } from './projections.js';

const LABELS = {
  ...Object.fromEntries(Object.entries(FRAMING).map(([key, [label]]) => [key, label])),
  sub: 'Sub-stream',
};

/** Each pattern is replaced in turn. They match only the service's own phrases, so that a user's text stays as typed. */
const REWORDINGS = [
  [/^(look_at: )?the lens sees nothing there.*/, 'The camera sees nothing there. Pick a spot inside its picture.'],
  [/^(look_at: )?no frame has come yet.*/, 'The camera has sent no picture yet.'],
  [/^(look_at|circle|traces): |^mount: (?=height: )/, ''],
  [/^ground view (\S+): needs the camera's height.*/, 'The floor plan $1 needs the camera’s height.'],
  [/^(\w+): an? (\w+) view takes/, (all, key, kind) => (kind in PROJECTIONS ? `${key}: “${PROJECTIONS[kind]}” takes` : all)],
  [/, as in \w+=/, ', such as '],
  [/^(?:param\.)?(\w+): /, (_, key) => `${LABELS[key] ?? key}: `],
  [/`([^`]*)`/g, '“$1”'],
];

export function errorMessage(error) {
  if (!(error instanceof ApiError)) return 'The service does not answer.';
  return sentence(REWORDINGS.reduce((text, [pattern, words]) => text.replace(pattern, words), error.message));
}

/** Gives one of the service's messages a capital and a full stop. */
export const sentence = (text) => text.replace(/^[a-z]/, (letter) => letter.toUpperCase()).replace(/[^.?!]$/, '$&.');
