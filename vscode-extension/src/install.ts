/** Installs the bundled wheel into the extension's own Python environment. */

import { execFile } from "node:child_process";
import { readdir, rm } from "node:fs/promises";
import { homedir } from "node:os";
import * as path from "node:path";
import { promisify } from "node:util";

import * as vscode from "vscode";

import { findExecutable, ownEnvironment, ownProgram } from "./locate";

const PYTHONS = ["python3", "python", "py", "python3.14", "python3.13", "python3.12", "python3.11"];

/** Whether the user agreed. */
export async function offerInstall(): Promise<boolean> {
  const answer = await vscode.window.showInformationMessage(
    "The lanewise server is not on PATH. Install the bundled copy into an environment of its own? " +
      "pip will download its dependencies.",
    "Install",
    "Set Path",
  );
  if (answer === "Set Path") await vscode.commands.executeCommand("workbench.action.openSettings", "lanewise.path");
  return answer === "Install";
}

/** Whether it worked. */
export async function installWithProgress(context: vscode.ExtensionContext, log: vscode.LogOutputChannel): Promise<boolean> {
  try {
    const options = { location: vscode.ProgressLocation.Notification, title: "Installing lanewise" };
    await vscode.window.withProgress(options, () => install(context));
    return true;
  } catch (error) {
    log.error(String(error));
    log.show(true);
    void vscode.window.showErrorMessage("lanewise could not be installed. The output panel says why.");
    return false;
  }
}

async function install(context: vscode.ExtensionContext): Promise<void> {
  const python = await findPython();
  const bundled = context.asAbsolutePath("dist");
  const wheels = (await readdir(bundled)).filter((name) => name.endsWith(".whl")).map((name) => path.join(bundled, name));
  const environment = ownEnvironment(context);
  await rm(path.dirname(environment), { recursive: true, force: true }); // Those of earlier releases, too.
  await runPython(python, "-m", "venv", environment);
  await runPython(ownProgram(context, "python"), "-m", "pip", "install", ...wheels);
}

async function findPython(): Promise<string> {
  for (const name of PYTHONS) {
    const python = await findExecutable(name);
    if (python && (await isRecent(python))) return python;
  }
  throw new Error("lanewise needs Python 3.11 or later on PATH.");
}

function isRecent(python: string): Promise<boolean> {
  return runPython(python, "-c", "import sys; sys.exit(sys.version_info < (3, 11))").then(
    () => true,
    () => false,
  );
}

/** Isolated and away from the workspace, so that no module or version file of the workspace's is picked up. */
async function runPython(python: string, ...args: string[]): Promise<void> {
  await promisify(execFile)(python, ["-I", ...args], { cwd: homedir() });
}
