export function report(what: string, figure: number, unit: string, target: number): void {
  console.log(`${what}: ${figure.toFixed(2)}${unit} (target ${target}${unit})${figure > target ? " MISSED" : ""}`);
  if (figure > target) process.exitCode = 1;
}
