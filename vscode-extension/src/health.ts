/** Says in the status bar that nothing is being checked, since a shader without findings would pass for clean. */

import * as vscode from "vscode";

import { LANGUAGES, type Server, type State } from "./server";

const RESTART = "lanewise.restart";
const NOTICES: Record<Exclude<State, "running">, { text: string; advice: string; command?: string }> = {
  starting: { text: "$(loading~spin) lanewise: starting", advice: "The server has analysed nothing yet." },
  installing: { text: "$(loading~spin) lanewise: installing", advice: "The server is being installed." },
  missing: { text: "$(warning) lanewise: not installed", advice: "Click to install the server.", command: RESTART },
  failed: { text: "$(warning) lanewise: not running", advice: "Click to start the server again.", command: RESTART },
};

export function showHealth(server: Server): vscode.Disposable {
  const item = vscode.window.createStatusBarItem("server", vscode.StatusBarAlignment.Right, 104);
  item.name = "lanewise: server";

  function update(): void {
    const isRelevant = vscode.window.visibleTextEditors.some(({ document }) => LANGUAGES.includes(document.languageId));
    if (server.state === "running" || !isRelevant) {
      item.hide();
      return;
    }
    const { text, advice, command } = NOTICES[server.state];
    item.text = text;
    item.tooltip = `This file has not been checked. ${advice}`;
    item.command = command;
    item.backgroundColor = command ? new vscode.ThemeColor("statusBarItem.warningBackground") : undefined;
    item.show();
  }

  update();
  return vscode.Disposable.from(
    item,
    server.onDidChangeState(update),
    vscode.window.onDidChangeVisibleTextEditors(update),
    vscode.workspace.onDidOpenTextDocument(update), // Also when a document's language changes.
  );
}
