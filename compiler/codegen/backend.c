#include "codegen/backend.h"

#include "support/diagnostic.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/Transforms/PassBuilder.h>

char *take_message(Arena *arena, char *message) {
  char *copy = arena_format(arena, "%s", message);
  LLVMDisposeMessage(message);
  return copy;
}

static LLVMTargetMachineRef create_machine(const Backend *backend) {
  backend->initialize();
  LLVMTargetRef target;
  char *message;
  if (LLVMGetTargetFromTriple(backend->triple, &target, &message))
    internal_error("finding LLVM's back end for %s: %s", backend->triple, message);
  return LLVMCreateTargetMachine(target, backend->triple, backend->cpu, backend->features, LLVMCodeGenLevelDefault,
                                 backend->is_static ? LLVMRelocStatic : LLVMRelocPIC, LLVMCodeModelDefault);
}

Ir *create_module(Arena *arena, const char *name, const Backend *backend) {
  LLVMTargetMachineRef machine = create_machine(backend);
  LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(machine);
  Ir *ir = ir_create(arena, name, take_message(arena, LLVMCopyStringRepOfTargetData(layout)));
  LLVMDisposeTargetData(layout);
  LLVMDisposeTargetMachine(machine);
  return ir;
}

static void verify_module(LLVMModuleRef module) {
  char *message;
  if (LLVMVerifyModule(module, LLVMReturnStatusAction, &message))
    internal_error("verifying the LLVM module: %s", message);
  LLVMDisposeMessage(message);
}

static void run_passes(LLVMModuleRef module, LLVMTargetMachineRef machine, const char *passes) {
  LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
  LLVMErrorRef error = LLVMRunPasses(module, passes, machine, options);
  if (error)
    internal_error("running LLVM's passes: %s", LLVMGetErrorMessage(error));
  LLVMDisposePassBuilderOptions(options);
}

static void write_machine_code(LLVMModuleRef module, LLVMTargetMachineRef machine, LLVMCodeGenFileType type,
                               FILE *out) {
  LLVMMemoryBufferRef code;
  char *message;
  if (LLVMTargetMachineEmitToMemoryBuffer(machine, module, type, &message, &code))
    internal_error("generating code: %s", message);
  fwrite(LLVMGetBufferStart(code), 1, LLVMGetBufferSize(code), out);
  LLVMDisposeMemoryBuffer(code);
}

void write_module(Ir *ir, const Backend *backend, CodeFormat format, FILE *out) {
  LLVMTargetMachineRef machine = create_machine(backend);
  LLVMSetTarget(ir->module, backend->triple);
  LLVMSetModuleDataLayout(ir->module, ir->layout);
  verify_module(ir->module);
  run_passes(ir->module, machine, backend->passes);
  if (backend->after_passes)
    backend->after_passes(ir);
  switch (format) {
  case WRITE_LLVM: fputs(take_message(ir->arena, LLVMPrintModuleToString(ir->module)), out); break;
  case WRITE_ASM: write_machine_code(ir->module, machine, LLVMAssemblyFile, out); break;
  case WRITE_OBJECT: write_machine_code(ir->module, machine, LLVMObjectFile, out); break;
  }
  LLVMDisposeTargetMachine(machine);
}
