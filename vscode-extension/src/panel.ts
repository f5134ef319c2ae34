/** The layout panel. The server writes the page, with its own content security policy. */

import * as vscode from "vscode";

import type { Server } from "./server";

const PLACEHOLDER = `<!doctype html>
<meta http-equiv="Content-Security-Policy" content="default-src 'none'">
<p>Put the cursor on a line that loads or stores shared or global memory.</p>`;

export class LayoutPanel implements vscode.Disposable {
  private panel: vscode.WebviewPanel | undefined;
  /** The line on show. It stays while the panel has the focus, or the cursor is on a line without accesses. */
  private shown: { document: vscode.TextDocument; position: vscode.Position } | undefined;
  private requests = 0;
  private readonly listeners: vscode.Disposable[];

  constructor(private readonly server: Server) {
    this.listeners = [
      vscode.window.onDidChangeActiveTextEditor(() => this.update()),
      vscode.window.onDidChangeTextEditorSelection(() => this.update()),
      server.onDidAnalyse(() => this.update()),
    ];
  }

  async show(): Promise<void> {
    if (this.panel) {
      this.panel.reveal(undefined, true);
    } else {
      this.panel = vscode.window.createWebviewPanel(
        "lanewise.layout",
        "Memory Layout",
        { viewColumn: vscode.ViewColumn.Beside, preserveFocus: true },
        { enableScripts: true, enableForms: false, localResourceRoots: [] },
      );
      this.panel.webview.html = PLACEHOLDER;
      this.panel.onDidDispose(() => (this.panel = undefined));
    }
    await this.update();
  }

  dispose(): void {
    this.panel?.dispose();
    for (const listener of this.listeners) listener.dispose();
  }

  private async update(): Promise<void> {
    if (!this.panel?.visible) return;
    const request = ++this.requests;
    const editor = vscode.window.activeTextEditor;
    const cursor = editor && { document: editor.document, position: editor.selection.active };
    for (const place of [cursor, this.shown]) {
      const page = place ? await this.server.layout(place.document, place.position) : null;
      if (request !== this.requests) return;
      if (page === undefined && place === this.shown) return; // Outdated by an edit, whose analysis will bring us back.
      if (page) {
        this.shown = place;
        this.display(page);
        return;
      }
    }
    this.display(PLACEHOLDER);
  }

  private display(page: string): void {
    if (this.panel) this.panel.webview.html = page;
  }
}
