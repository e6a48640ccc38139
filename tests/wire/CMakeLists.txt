gleaner_test(wire LINK gleaner_wire)
