// The explorer as an anywidget, for front ends that do not have our extension.
import type { RenderProps } from "@anywidget/types";
import type { Ask } from "./host";
import { render } from "./render";

export default {
  render({ model, el }: RenderProps<{ view: unknown }>) {
    const waiting = new Map<number, (answer: unknown) => void>();
    model.on("msg:custom", ({ id, answer }) => {
      waiting.get(id)?.(answer);
      waiting.delete(id);
    });
    const ask: Ask = (request) =>
      new Promise((resolve) => {
        const id = Math.random(); // every view of this widget hears every answer
        waiting.set(id, resolve);
        model.send({ id, request });
      });
    el.append(render(model.get("view"), async () => ask));
  },
};
