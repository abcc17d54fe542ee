// The JupyterLab extension. Everything but the editor's marks also works without it.
import { course } from "./course";
import { editor } from "./editor";
import { output } from "./output";

export default [output, editor, course];
