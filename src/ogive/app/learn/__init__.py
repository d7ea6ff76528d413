"""The playground. A lesson is a pure function from declared controls to numbers; one script draws them all."""
