main: main.o first.o second.o
first.o second.o: step.h
