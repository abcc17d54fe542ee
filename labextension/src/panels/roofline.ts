// A roofline, which Python has drawn.
import { contained } from "../dom";
import { inflated } from "../graph/drawing";
import { drawing } from "../view";
import { figure } from "./pictures";

export function roofline(data: unknown): HTMLElement {
  const plot = contained(async () => figure("roofline", await inflated(drawing(data))));
  return Object.assign(plot, { className: "kk-plot" });
}
