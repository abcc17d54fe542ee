"""Find a kernel's faults and count its work, as it runs. docs/faults.md says how."""
