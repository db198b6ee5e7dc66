// NVRTC's interface over the system's C++ compiler. Its "cubin" is a shared library.

#include <dlfcn.h>
#include <unistd.h>

#include <filesystem>

#include "simulator.h"

namespace {

enum Status { SUCCESS = 0, INVALID_INPUT = 3, COMPILATION = 6 };

struct Program {
    std::string text, name, log, ptx, cubin;
    std::vector<std::pair<std::string, std::string>> headers;
    std::vector<std::string> entries, symbols;
};

const int ARCHITECTURES[] = {75, 80, 90};

std::string read_all(FILE *file) {
    std::string text;
    char buffer[4096];
    while (const size_t count = fread(buffer, 1, sizeof buffer, file)) {
        text.append(buffer, count);
    }
    return text;
}

// Where this library lies, beside its headers.
std::string home() {
    Dl_info library;
    dladdr(ARCHITECTURES, &library);
    const std::string path = library.dli_fname;
    return path.substr(0, path.rfind('/'));
}

std::string shell_word(const std::string &text) {
    std::string word = "'";
    for (const char letter : text) {
        word += letter == '\'' ? "'\\''" : std::string(1, letter);
    }
    return word + "'";
}

class Scratch {
  public:
    std::string folder = home() + "/scratch-XXXXXX";

    Scratch() {
        if (!mkdtemp(folder.data())) {
            abort();
        }
    }

    std::string write(const std::string &name, const std::string &contents) {
        const std::filesystem::path path = folder + "/" + name;
        std::filesystem::create_directories(path.parent_path());
        FILE *file = fopen(path.c_str(), "wb");
        fwrite(contents.data(), 1, contents.size(), file);
        fclose(file);
        return path;
    }

    ~Scratch() { std::filesystem::remove_all(folder); }
};

// Declarations are all that the engine reads of PTX.
void declare_entries(Program &program) {
    void *library = open_image(program.cubin.data());
    for (const std::string &symbol : program.symbols) {
        const auto *entry = static_cast<const Entry *>(dlsym(library, symbol.c_str()));
        program.ptx += ".entry " + symbol + "(";
        for (unsigned index = 0; index < entry->count; ++index) {
            program.ptx += index ? ", " : "";
            program.ptx += ".param .b8 parameter[" + std::to_string(entry->sizes[index]) + "]";
        }
        program.ptx += ")\n";
    }
    dlclose(library);
}

Status compile(Program &program, const std::string &architecture) {
    Scratch scratch;
    for (const auto &[name, text] : program.headers) {
        if (name != "intrinsics.cuh") {
            scratch.write(name, text);
        }
    }
    std::string text = program.text + "\n";
    for (const std::string &entry : program.entries) {
        program.symbols.push_back("entry" + std::to_string(program.symbols.size()));
        text += "EXPORTED const Entry " + program.symbols.back() + " = entry<" + entry + ">(" +
                entry + ");\n";
    }
    const std::string source = scratch.write("kernel.cpp", text),
                      output = scratch.write("kernel.so", "");
    const std::string command =
        "cd " + shell_word(home()) +
        " && g++ -std=c++17 -O1 -march=native -w -pipe -fPIC -shared "
        "-nostdlib -fvisibility=hidden -fno-exceptions -fno-strict-aliasing -fsanitize=alignment "
        "-fsanitize-undefined-trap-on-error -I. -include device.h -D__CUDA_ARCH__=" +
        architecture + "0 -iquote " + shell_word(scratch.folder) + " " + shell_word(source) +
        " -L. -lcuda -lgcc -o " + shell_word(output) + " 2>&1";
    FILE *compiler = popen(command.c_str(), "r");
    program.log = read_all(compiler);
    if (pclose(compiler) != 0) {
        return COMPILATION;
    }
    FILE *file = fopen(output.c_str(), "rb");
    const std::string library = read_all(file);
    fclose(file);
    ImageHeader header = {{}, library.size()};
    memcpy(header.magic, IMAGE_MAGIC, sizeof header.magic);
    program.cubin = std::string(reinterpret_cast<char *>(&header), sizeof header) + library;
    declare_entries(program);
    return SUCCESS;
}

} // namespace

void *open_image(const void *image) {
    const auto *header = static_cast<const ImageHeader *>(image);
    if (memcmp(header->magic, IMAGE_MAGIC, sizeof header->magic) != 0) {
        return nullptr;
    }
    Scratch scratch;
    const std::string library(reinterpret_cast<const char *>(header + 1), header->length);
    return dlopen(scratch.write("kernel.so", library).c_str(), RTLD_NOW);
}

EXPORTED const char *nvrtcGetErrorString(int) { return "an error of the simulated NVRTC"; }

EXPORTED Status nvrtcVersion(int *major, int *minor) {
    *major = 12;
    *minor = 0;
    return SUCCESS;
}

EXPORTED Status nvrtcGetNumSupportedArchs(int *count) {
    *count = std::size(ARCHITECTURES);
    return SUCCESS;
}

EXPORTED Status nvrtcGetSupportedArchs(int *architectures) {
    memcpy(architectures, ARCHITECTURES, sizeof ARCHITECTURES);
    return SUCCESS;
}

EXPORTED Status nvrtcCreateProgram(Program **program, const char *text, const char *name, int count,
                                   const char *const *headers, const char *const *names) {
    *program = new Program{text, name};
    for (int index = 0; index < count; ++index) {
        (*program)->headers.emplace_back(names[index], headers[index]);
    }
    return SUCCESS;
}

EXPORTED Status nvrtcDestroyProgram(Program **program) {
    delete *program;
    return SUCCESS;
}

EXPORTED Status nvrtcAddNameExpression(Program *program, const char *entry) {
    program->entries.push_back(entry);
    return SUCCESS;
}

EXPORTED Status nvrtcCompileProgram(Program *program, int count, const char *const *options) {
    for (int index = 0; index < count; ++index) {
        int architecture;
        if (sscanf(options[index], "--gpu-architecture=sm_%d", &architecture) == 1) {
            return compile(*program, std::to_string(architecture));
        }
    }
    return INVALID_INPUT;
}

EXPORTED Status nvrtcGetLoweredName(Program *program, const char *entry, const char **symbol) {
    for (size_t index = 0; index < program->symbols.size(); ++index) {
        if (program->entries[index] == entry) {
            *symbol = program->symbols[index].c_str();
            return SUCCESS;
        }
    }
    return INVALID_INPUT;
}

#define GETTERS(what, member)                                                                      \
    EXPORTED Status nvrtcGet##what##Size(Program *program, size_t *size) {                         \
        *size = program->member.size() + 1;                                                        \
        return SUCCESS;                                                                            \
    }                                                                                              \
    EXPORTED Status nvrtcGet##what(Program *program, char *bytes) {                                \
        memcpy(bytes, program->member.c_str(), program->member.size() + 1);                        \
        return SUCCESS;                                                                            \
    }

GETTERS(ProgramLog, log)
GETTERS(PTX, ptx)
GETTERS(CUBIN, cubin)
