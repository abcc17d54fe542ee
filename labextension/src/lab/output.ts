// Shows an output from its saved form, and never through its widget. So it is the same live, after
// a reload, with another kernel or none, and in a notebook that is not trusted.
import type { JupyterFrontEndPlugin } from "@jupyterlab/application";
import { type IRenderMime, IRenderMimeRegistry } from "@jupyterlab/rendermime";
import { Panel } from "@lumino/widgets";
import { render } from "../render";
import { MIME, VERSION, readView } from "../view";
import { connected } from "./kernel";

const RANK = -10; // ahead of widgets and HTML

export const output: JupyterFrontEndPlugin<void> = {
  id: "kernelkit-labextension:output",
  description: "Shows kernelkit's reports, with or without a kernel.",
  autoStart: true,
  requires: [IRenderMimeRegistry],
  activate(app, mimes: IRenderMimeRegistry) {
    class Output extends Panel implements IRenderMime.IRenderer {
      async renderModel(model: IRenderMime.IMimeModel) {
        const saved = model.data[MIME];
        const { version, live } = readView(saved);
        for (const child of [...this.widgets]) child.dispose();
        this.node.replaceChildren();
        if (version >= 1 && version <= VERSION) {
          const connect = async () => (model.trusted ? connected(app, this.node, live) : null);
          return this.node.append(render(saved, connect));
        }
        const other = mimes.createRenderer("text/html" in model.data ? "text/html" : "text/plain");
        this.addWidget(other);
        await other.renderModel(model);
      }
    }
    // "Safe" skips JupyterLab's sanitiser: the renderer never reads saved data as HTML.
    mimes.addFactory({ safe: true, mimeTypes: [MIME], createRenderer: () => new Output() }, RANK);
  },
};
