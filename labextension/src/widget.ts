import type { RenderProps } from "@anywidget/types";
import { render } from "./render";
import type { View } from "./view";

export default {
  render({ model, el }: RenderProps<{ view: View }>) {
    el.append(render(model.get("view")));
  },
};
