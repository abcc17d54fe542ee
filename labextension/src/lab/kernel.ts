// Reach the kernel that made an output. kernelkit/notebook/live.py is the other end.
import type { JupyterFrontEnd } from "@jupyterlab/application";
import type { ISessionContext } from "@jupyterlab/apputils";
import type { Kernel } from "@jupyterlab/services";
import type { Ask } from "../host";

const TARGET = "kernelkit";
const GONE = { error: "The kernel no longer holds this run. Run the cell again." };
const PATIENCE = 1000; // milliseconds

/** Null if the kernel does not know this output. One that is too busy to say is taken to know it. */
export async function connected(app: JupyterFrontEnd, node: Node, live: string) {
  const owner = [...app.shell.widgets("main")].find((widget) => widget.node.contains(node));
  const context = (owner as { sessionContext?: ISessionContext } | undefined)?.sessionContext;
  const kernel = () => context?.session?.kernel;
  const busy = new Promise((resolve) => setTimeout(resolve, PATIENCE, true));
  if (!live || !(await Promise.race([holds(kernel(), live), busy]))) return null;

  const ask: Ask = async (request) => {
    const current = kernel();
    if (!current || !(await holds(current, live))) return GONE;
    return asked(current, { live, request }).catch(() => GONE);
  };
  return ask;
}

async function holds(kernel: Kernel.IKernelConnection | null | undefined, live: string) {
  const reply = await kernel?.requestCommInfo({ target_name: "jupyter.widget" }).catch(() => null);
  return reply?.content.status === "ok" && Object.hasOwn(reply.content.comms, live);
}

/** The answer comes with the message that closes the channel. */
async function asked(kernel: Kernel.IKernelConnection, data: object): Promise<unknown> {
  const channel = kernel.createComm(TARGET);
  let answer: unknown = GONE;
  channel.onClose = ({ content }) => void (answer = content.data);
  await channel.open(JSON.parse(JSON.stringify(data))).done;
  return answer;
}
