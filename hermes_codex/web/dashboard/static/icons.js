// Line icons on a 16 by 16 grid.

import { h } from "./dom.js";

const RING = "M8 1.75a6.25 6.25 0 1 0 0 12.5a6.25 6.25 0 0 0 0-12.5";
const PATHS = {
  queued: `${RING}M8 4.8V8l2 1.3`,
  running: "M8 1.75a6.25 6.25 0 1 1-6.25 6.25",
  completed: `${RING}M5.4 8.2l1.8 1.8l3.4-3.8`,
  failed: `${RING}M6 6l4 4M10 6l-4 4`,
  canceled: `${RING}M5.5 8h5`,
  rejected: `${RING}M3.7 12.3l8.6-8.6`,
  input_required: `${RING}M6.3 6.4a1.75 1.75 0 1 1 2.5 1.6c-.5.3-.8.5-.8 1M8 11.2v.01`,
  again: "M2.6 8a5.4 5.4 0 1 0 1.8-4L2.6 5.7M2.6 2.6v3.1h3.1",
  back: "M10 3L5 8l5 5",
  bell: "M4 6.5a4 4 0 0 1 8 0c0 3 1.3 4.5 1.3 4.5H2.7S4 9.5 4 6.5M6.6 13.4a1.6 1.6 0 0 0 2.8 0",
  bridge: "M2.5 5.25h11l-2.75-2.75M13.5 10.75h-11l2.75 2.75",
  close: "M4 4l8 8M12 4l-8 8",
  command: "M3 4.5L6.5 8L3 11.5M8.5 12H13",
  copy: "M7 5.5h5a1.5 1.5 0 0 1 1.5 1.5v5a1.5 1.5 0 0 1-1.5 1.5H7A1.5 1.5 0 0 1 5.5 12V7A1.5 1.5 0 0 1 7 5.5M2.5 10V4A1.5 1.5 0 0 1 4 2.5h6",
  down: "M8 3v10M4 9l4 4l4-4",
  download: "M8 2.5V10M5 7.2l3 3l3-3M3 13.5h10",
  file: "M9 2H5a1.5 1.5 0 0 0-1.5 1.5v9A1.5 1.5 0 0 0 5 14h6a1.5 1.5 0 0 0 1.5-1.5v-7zM9 2v3.5h3.5",
  filter: "M2.5 4h11M4.5 8h7M6.5 12h3",
  info: `${RING}M8 7.5V11M8 5.1v.01`,
  link: "M6.7 9.3a2.8 2.8 0 0 0 4 0l2-2a2.8 2.8 0 0 0-4-4l-.7.7M9.3 6.7a2.8 2.8 0 0 0-4 0l-2 2a2.8 2.8 0 0 0 4 4l.7-.7",
  list: "M6 4h7.5M6 8h7.5M6 12h7.5M2.7 4v.01M2.7 8v.01M2.7 12v.01",
  moon: "M13.5 9.5A5.8 5.8 0 0 1 6.5 2.5a5.8 5.8 0 1 0 7 7",
  next: "M6 3.5L10.5 8L6 12.5",
  overview: "M3 13V8M8 13V3M13 13V6",
  plus: "M8 3v10M3 8h10",
  pulse: "M1.5 8h3l2-4.5l3 9l2-4.5h3",
  search: "M7 2.5a4.5 4.5 0 1 0 0 9a4.5 4.5 0 0 0 0-9M10.4 10.4l3.1 3.1",
  stop: "M5 4h6a1 1 0 0 1 1 1v6a1 1 0 0 1-1 1H5a1 1 0 0 1-1-1V5a1 1 0 0 1 1-1",
  sun: "M8 5.2a2.8 2.8 0 1 0 0 5.6a2.8 2.8 0 0 0 0-5.6M8 1.5v1M8 13.5v1M1.5 8h1M13.5 8h1M3.4 3.4l.7.7M11.9 11.9l.7.7M3.4 12.6l.7-.7M11.9 4.1l.7-.7",
  thought: "M8 2l1.5 4.5L14 8l-4.5 1.5L8 14l-1.5-4.5L2 8l4.5-1.5z",
  tool: "M9 1.8L3.5 9h4L7 14.2L12.5 7h-4z",
  trash: "M2.8 4.3h10.4M6.2 4V2.5h3.6V4M4.2 4.5l.5 8a1 1 0 0 0 1 1h4.6a1 1 0 0 0 1-1l.5-8",
  unchecked: "M1.5 8S4 3.5 8 3.5S14.5 8 14.5 8S12 12.5 8 12.5S1.5 8 1.5 8M8 6.2a1.8 1.8 0 1 0 0 3.6a1.8 1.8 0 0 0 0-3.6",
  warning: "M8 2.3l6.2 11H1.8zM8 6.7v2.8M8 11.4v.01",
};

export function icon(name) {
  return h(
    "svg",
    { class: `icon icon-${name}`, viewBox: "0 0 16 16", "aria-hidden": true },
    h("path", { d: PATHS[name] }),
  );
}
