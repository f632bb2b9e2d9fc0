"""Problems to and from other tools: Gymnasium, data frames, and the arrays of pymdptoolbox and QuantEcon."""
