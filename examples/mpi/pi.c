// Each process integrates its share of 4 / (1 + x^2), and the first adds the shares up.
#include <mpi.h>
#include <stdio.h>

int main(int argc, char** argv) {
  const long steps = 10000000;
  int rank = 0;
  int size = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);

  double share = 0;
  for (long step = rank; step < steps; step += size) {
    const double x = (step + 0.5) / steps;
    share += 4 / (1 + x * x) / steps;
  }
  double pi = 0;
  MPI_Reduce(&share, &pi, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);

  char host[MPI_MAX_PROCESSOR_NAME];
  int length = 0;
  MPI_Get_processor_name(host, &length);
  printf("process %d of %d ran on %s\n", rank, size, host);
  if (rank == 0) printf("pi is about %.9f\n", pi);
  return MPI_Finalize();
}
