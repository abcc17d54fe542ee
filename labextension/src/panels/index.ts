// The explorer's further tabs. kernelkit/notebook/inspector/ gives their data and their answers.
import type { Host } from "../host";
import { controls } from "./controls";
import { machine } from "./machine";
import { mismatch } from "./mismatch";
import { race } from "./race";
import { roofline } from "./roofline";
import { threads } from "./threads";
import { timing } from "./timing";
import "./panels.css";

export type Panels = Record<string, (data: unknown, host: Host) => HTMLElement>;

export const PANELS: Panels = {
  race,
  mismatch,
  roofline,
  threads,
  machine,
  timing,
  controls: (data, host) => controls(data, host, PANELS),
};
