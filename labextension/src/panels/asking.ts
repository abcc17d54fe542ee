// How a panel asks the kernel, and says that it is waiting or has failed.
import { make, prose } from "../dom";
import type { Ask } from "../host";

export function offline(gain: string): HTMLElement {
  return make("p", "kk-quiet kk-offline", `Run this cell with a live kernel to ${gain}.`);
}

/** Keeps one request on its way. Of those made meanwhile, only the last is sent, and shown. */
export class Asker<Answer> {
  readonly status = Object.assign(make("div", "kk-status"), { role: "status" });
  private next: object | null = null;
  private isWaiting = false;

  /** `view` is dimmed while it does not show what was last asked for. */
  constructor(
    private readonly ask: Ask,
    private readonly view: HTMLElement,
    private readonly doing: string,
    private readonly show: (answer: Answer) => void,
  ) {}

  send(request: object) {
    this.next = request;
    if (!this.isWaiting) void this.drain();
  }

  private async drain() {
    this.isWaiting = true;
    this.tell("busy", this.doing);
    let answer;
    while (this.next) {
      const request = this.next;
      this.next = null;
      answer = await this.ask(request).catch((error) => ({ error: String(error) }));
    }
    this.isWaiting = false;
    if (answer.error) return this.tell("failed", `✗ ${answer.error}`);
    this.tell("done", "");
    try {
      this.show(answer);
    } catch (error) {
      this.tell("failed", `This could not be drawn (${error}).`);
    }
  }

  private tell(state: string, message: string) {
    this.status.dataset.state = this.view.dataset.state = state;
    this.status.replaceChildren(...prose(message));
  }
}
