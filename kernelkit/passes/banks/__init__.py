"""The parts of pad-banks: `layouts` lists the ways to lay a tile out, and `traffic` prices them."""
