#define _GNU_SOURCE
#include "loopback.h"

#if defined(__linux__) && defined(__LP64__) && (defined(__x86_64__) || defined(__aarch64__))
#include <link.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "api.h"

#ifdef __x86_64__
enum { CALL_SLOT = R_X86_64_JUMP_SLOT, ADDRESS_SLOT = R_X86_64_GLOB_DAT };
#else
enum { CALL_SLOT = R_AARCH64_JUMP_SLOT, ADDRESS_SLOT = R_AARCH64_GLOB_DAT };
#endif

static __thread bool narrowing, narrowed;

// narrowing_bind is bind, except for the wildcard address on a thread that is creating a loopback server.
static int narrowing_bind(int fd, const struct sockaddr *address, socklen_t size) {
  struct sockaddr_in v4;
  struct sockaddr_in6 v6;
  if (narrowing && address->sa_family == AF_INET && size == sizeof v4) {
    v4 = *(const struct sockaddr_in *)address;
    if (v4.sin_addr.s_addr == htonl(INADDR_ANY)) v4.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    address = (struct sockaddr *)&v4;
    narrowed = true;
  } else if (narrowing && address->sa_family == AF_INET6 && size == sizeof v6) {
    // gRPC's sockets take both families, and 127.0.0.1 exists where ::1 may not.
    static const struct in6_addr mapped_loopback = {.s6_addr = {[10] = 0xff, 0xff, 127, 0, 0, 1}};
    v6 = *(const struct sockaddr_in6 *)address;
    if (IN6_IS_ADDR_UNSPECIFIED(&v6.sin6_addr)) v6.sin6_addr = mapped_loopback;
    address = (struct sockaddr *)&v6;
    narrowed = true;
  }
  return bind(fd, address, size);
}

// A loaded library calls bind through a slot that the dynamic linker filled in. This is what it takes to find the slot.
typedef struct {
  uintptr_t base;
  const Elf64_Dyn *dynamic;
  // The linker made these pages read-only once it had filled in their slots.
  uintptr_t read_only_begin, read_only_end;
} loaded_library;

typedef struct {
  int redirected, failed;
} slot_counts;

static uintptr_t page_of(uintptr_t address) { return address & -(uintptr_t)getpagesize(); }

static uintptr_t dynamic_value(const loaded_library *library, Elf64_Sxword tag) {
  for (const Elf64_Dyn *entry = library->dynamic; entry->d_tag != DT_NULL; entry++)
    if (entry->d_tag == tag) return entry->d_un.d_val;
  return 0;
}

// glibc turns the offsets in the dynamic section into addresses, and musl does not.
static const void *dynamic_table(const loaded_library *library, Elf64_Sxword tag) {
  uintptr_t value = dynamic_value(library, tag);
  return (const void *)(value < library->base ? library->base + value : value);
}

static bool redirect_slot(const loaded_library *library, uintptr_t slot) {
  bool read_only = slot >= library->read_only_begin && slot < library->read_only_end;
  void *page = (void *)page_of(slot);
  if (read_only && mprotect(page, getpagesize(), PROT_READ | PROT_WRITE)) return false;
  __atomic_store_n((void **)slot, (void *)narrowing_bind, __ATOMIC_SEQ_CST);
  return !read_only || !mprotect(page, getpagesize(), PROT_READ);
}

// redirect_table redirects the slots for bind that one table of relocations names.
static void redirect_table(const loaded_library *library, Elf64_Sxword table_tag, Elf64_Sxword size_tag, slot_counts *counts) {
  const Elf64_Sym *symbols = dynamic_table(library, DT_SYMTAB);
  const char *names = dynamic_table(library, DT_STRTAB);
  const Elf64_Rela *relocation = dynamic_table(library, table_tag);
  for (size_t left = dynamic_value(library, size_tag) / sizeof *relocation; left > 0; left--, relocation++) {
    Elf64_Xword type = ELF64_R_TYPE(relocation->r_info);
    if (type != CALL_SLOT && type != ADDRESS_SLOT) continue;
    if (strcmp(names + symbols[ELF64_R_SYM(relocation->r_info)].st_name, "bind") != 0) continue;
    if (redirect_slot(library, library->base + relocation->r_offset)) {
      counts->redirected++;
    } else {
      counts->failed++;
    }
  }
}

// The official builds hold gRPC themselves, and others, such as conda-forge's, link libgrpc.
static bool may_hold_grpc(const char *path) {
  const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
  return strcmp(path, tflow_library_path()) == 0 || strstr(name, "libtensorflow") == name || strstr(name, "libgrpc") == name;
}

static int redirect_library(struct dl_phdr_info *info, size_t size, void *counts) {
  if (!may_hold_grpc(info->dlpi_name)) return 0;
  loaded_library library = {.base = info->dlpi_addr};
  for (const Elf64_Phdr *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum; segment++) {
    uintptr_t begin = library.base + segment->p_vaddr;
    if (segment->p_type == PT_DYNAMIC) library.dynamic = (const Elf64_Dyn *)begin;
    if (segment->p_type == PT_GNU_RELRO) {
      library.read_only_begin = page_of(begin);
      library.read_only_end = page_of(begin + segment->p_memsz);
    }
  }
  if (!library.dynamic) return 0;
  redirect_table(&library, DT_JMPREL, DT_PLTRELSZ, counts);
  redirect_table(&library, DT_RELA, DT_RELASZ, counts);
  return 0;
}

bool tflow_redirect_bind(void) {
  slot_counts counts = {0};
  dl_iterate_phdr(redirect_library, &counts);
  return counts.redirected > 0 && counts.failed == 0;
}

void tflow_begin_loopback(void) {
  narrowing = true;
  narrowed = false;
}

bool tflow_end_loopback(void) {
  narrowing = false;
  return narrowed;
}
#else
bool tflow_redirect_bind(void) { return false; }

void tflow_begin_loopback(void) {}

bool tflow_end_loopback(void) { return false; }
#endif
