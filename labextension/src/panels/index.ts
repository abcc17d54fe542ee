import type { Host } from "../host";

export const PANELS: Record<string, (data: never, host: Host) => HTMLElement> = {};
