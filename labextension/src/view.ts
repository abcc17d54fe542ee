// What Python sends. These mirror the dataclasses in kernelkit/notebook/view.py.

export interface Graph {
  title: string;
  svg: string;
  width: number;
}

export interface Step {
  name: string;
  applied: boolean;
  summary: string;
  detail: string;
  graphs: Graph[];
  diff: string[];
  numbers: string[];
  cost: string[];
}

export interface Fold {
  start: number;
  stop: number;
  name: string;
  summary: string;
}

export interface Lowering {
  name: string;
  steps: Step[];
  opened: number;
  source: [kind: string, text: string][];
  headings: string[];
  folds: Fold[];
  roofline: Graph | null;
}

export interface Finding {
  severity: string;
  title: string;
  quote: string;
  repair: string;
}

export interface Table {
  title: string;
  rows: string[][];
  is_open: boolean;
  has_code: boolean;
}

export interface View {
  status: string;
  verdict: string;
  where: string;
  facts: string[];
  findings: Finding[];
  lowerings: Lowering[];
  tables: Table[];
  notes: string[];
}
