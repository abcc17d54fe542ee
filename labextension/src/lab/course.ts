// A command and a launcher card that open the course. kernelkit/notebook/course.py copies it.
import type { JupyterFrontEndPlugin } from "@jupyterlab/application";
import { ICommandPalette, showErrorMessage } from "@jupyterlab/apputils";
import { ILauncher } from "@jupyterlab/launcher";
import { ServerConnection } from "@jupyterlab/services";
import { LabIcon } from "@jupyterlab/ui-components";

const COMMAND = "kernelkit:open-course";
const squares = [0, 1, 2, 3, 4, 5, 6, 7, 8].map((n) => {
  const [x, y, fill] = [2 + 7 * (n % 3), 2 + 7 * Math.floor(n / 3), n < 3 ? "#2f81f7" : "#9a63e8"];
  return `<rect x="${x}" y="${y}" width="6" height="6" rx="1" fill="${fill}"/>`;
});
const icon = new LabIcon({
  name: "kernelkit:course",
  svgstr: `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24">${squares.join("")}</svg>`,
});

export const course: JupyterFrontEndPlugin<void> = {
  id: "kernelkit-labextension:course",
  description: "Opens kernelkit's course.",
  autoStart: true,
  optional: [ILauncher, ICommandPalette],
  activate(app, launcher: ILauncher | null, palette: ICommandPalette | null) {
    async function open() {
      const settings = app.serviceManager.serverSettings;
      const address = `${settings.baseUrl.replace(/\/$/, "")}/kernelkit/course`;
      const response = await ServerConnection.makeRequest(address, { method: "POST" }, settings);
      if (!response.ok) {
        const { message } = await ServerConnection.ResponseError.create(response);
        const wayOut = "To copy it yourself, run `kernelkit lab FOLDER` in a terminal.";
        return showErrorMessage("The course could not be opened", `${message}. ${wayOut}`);
      }
      return app.commands.execute("filebrowser:open-path", { path: (await response.json()).path });
    }
    app.commands.addCommand(COMMAND, {
      label: ({ isPalette }) => (isPalette ? "Open the kernelkit Course" : "kernelkit course"),
      caption: "Learn how Python loops become GPU kernels. Your edits are never replaced.",
      icon: ({ isPalette }) => (isPalette ? undefined : icon),
      execute: open,
    });
    launcher?.add({ command: COMMAND, category: "Other", rank: 0 });
    palette?.addItem({ command: COMMAND, category: "kernelkit", args: { isPalette: true } });
  },
};
