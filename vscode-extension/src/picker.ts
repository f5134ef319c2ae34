/** The status bar: how much was resolved, the variant and the target. */

import * as vscode from "vscode";

import type { Server, Status } from "./server";

interface Option extends vscode.QuickPickItem {
  name?: string;
}

export class Picker implements vscode.Disposable {
  private readonly resolved = statusItem("resolved", "lanewise: accesses resolved", "lanewise.showLayout", 103);
  private readonly variant = statusItem("variant", "lanewise: select variant", "lanewise.pickVariant", 102);
  private readonly target = statusItem("target", "lanewise: select target device", "lanewise.pickTarget", 101);
  private readonly items = [this.resolved, this.variant, this.target];
  private readonly listeners: vscode.Disposable[];
  private status: Status | null | undefined;

  constructor(private readonly server: Server) {
    this.listeners = [
      vscode.window.onDidChangeActiveTextEditor(() => this.update()),
      server.onDidAnalyse(() => this.update()),
      server.onDidChangeState(() => this.update()),
    ];
  }

  async pickVariant(): Promise<void> {
    const names = this.status?.variants ?? [];
    if (names.length === 0) {
      void vscode.window.showInformationMessage("This file has no variants. They are named in lanewise.toml.");
      return;
    }
    const options = [{ label: "All variants" }, ...names.map((name) => ({ label: name, name }))];
    const picked = await pick("Analyse this file as", options, this.status?.variant ?? undefined);
    if (!picked) return;
    const forOtherFiles = this.server.choices.variants.filter((name) => !names.includes(name));
    await this.server.choose({ variants: picked.name ? [picked.name, ...forOtherFiles] : forOtherFiles });
  }

  async pickTarget(): Promise<void> {
    const options = [
      { label: "As configured", description: "the target in lanewise.toml, or any known device" },
      ...(this.status?.targets ?? []).map(({ name, description }) => ({ label: name, name, description })),
    ];
    const picked = await pick("Check against", options, this.server.choices.target);
    if (picked) await this.server.choose({ target: picked.name });
  }

  dispose(): void {
    for (const disposable of [...this.items, ...this.listeners]) disposable.dispose();
  }

  private async update(): Promise<void> {
    const document = vscode.window.activeTextEditor?.document;
    const status = document && (await this.server.status(document));
    if (document !== vscode.window.activeTextEditor?.document) return;
    this.status = status;
    if (!status) {
      for (const item of this.items) item.hide();
      return;
    }
    const unchecked = status.kernels.filter((kernel) => kernel.status !== "checked");
    const icon = unchecked.length > 0 || status.resolved < status.accesses ? "$(warning)" : "$(table)";
    this.resolved.text = `${icon} ${status.resolved}/${status.accesses} resolved`;
    this.resolved.tooltip = [
      `lanewise knows the addresses of ${status.resolved} of ${status.accesses} shared-memory accesses`,
      ...unchecked.slice(0, 5).map((kernel) => `${kernel.status} ${kernel.name}: ${kernel.reasons[0]?.message}`),
    ].join("\n");
    this.resolved.show();
    this.target.text = `$(chip) ${status.target ?? "any device"}`;
    this.target.show();
    this.variant.text = `$(versions) ${status.variant ?? "all variants"}`;
    if (status.variants.length > 0) this.variant.show();
    else this.variant.hide();
  }
}

function statusItem(id: string, name: string, command: string, priority: number): vscode.StatusBarItem {
  const item = vscode.window.createStatusBarItem(id, vscode.StatusBarAlignment.Right, priority);
  item.name = item.tooltip = name;
  item.command = command;
  return item;
}

function pick(placeHolder: string, options: Option[], current: string | undefined): Thenable<Option | undefined> {
  const marked = options.map((option) => ({
    ...option,
    iconPath: new vscode.ThemeIcon(option.name === current ? "check" : "blank"),
  }));
  return vscode.window.showQuickPick(marked, { placeHolder, matchOnDescription: true });
}
