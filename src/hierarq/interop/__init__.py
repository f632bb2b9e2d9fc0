"""Problems to and from other tools: Gymnasium, and the arrays of pymdptoolbox and QuantEcon."""
