// mpi_topology: prints on each rank what the MPI library's hwloc made of this host, as one line:
// the program that probed it, that program's hwloc, and every object with its CPUs and details.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <hwloc.h>
#include <mpi.h>
#include <stdio.h>

static void print_tree(hwloc_obj_t object) {
  char type[64], cpus[256] = "", details[512];
  hwloc_obj_type_snprintf(type, sizeof type, object, 1);
  if (object->cpuset != NULL) hwloc_bitmap_list_snprintf(cpus, sizeof cpus, object->cpuset);
  hwloc_obj_attr_snprintf(details, sizeof details, object, ",", 0);
  printf(" (%s %u %s %s %s", type, object->os_index, object->name ? object->name : "", cpus,
         details);
  hwloc_obj_t firsts[] = {object->first_child, object->memory_first_child, object->io_first_child};
  for (int kind = 0; kind < 3; kind++) {
    for (hwloc_obj_t child = firsts[kind]; child; child = child->next_sibling) print_tree(child);
  }
  printf(")");
}

// The MPI library calls this one in place of hwloc's.
int hwloc_topology_load(hwloc_topology_t topology) {
  int (*load)(hwloc_topology_t) = dlsym(RTLD_NEXT, "hwloc_topology_load");
  if (load(topology) != 0) return -1;
  hwloc_obj_t root = hwloc_get_root_obj(topology);
  hwloc_bitmap_t bound = hwloc_bitmap_alloc();
  char cpus[256];
  hwloc_get_cpubind(topology, bound, HWLOC_CPUBIND_PROCESS);
  hwloc_bitmap_list_snprintf(cpus, sizeof cpus, bound);
  printf("%s hwloc %s, real %d, bound to %s:", hwloc_obj_get_info_by_name(root, "ProcessName"),
         hwloc_obj_get_info_by_name(root, "hwlocVersion"), hwloc_topology_is_thissystem(topology),
         cpus);
  print_tree(root);
  printf("\n");
  return 0;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  return MPI_Finalize();
}
