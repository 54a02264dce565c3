#include "fabric/runtime.h"

#include <dlfcn.h>
#include <string.h>

static void *look_up(void *library, const char *symbol, void *calls, size_t index)
{
	void *call = dlsym(library, symbol);

	memcpy((char *)calls + index * sizeof(call), &call, sizeof(call));
	return call;
}

/* The library stays loaded: none of them survives being unloaded. */
int runtime_load(const struct runtime *runtime, void *calls, struct error *err)
{
	void *library = dlopen(runtime->library, RTLD_NOW);
	size_t index = 0;

	if (!library)
		return error_unsupported(err, "the GPU's runtime cannot be loaded (%s); %s",
					 dlerror(), runtime->remedy);
	for (; runtime->symbols[index]; index++)
		if (!look_up(library, runtime->symbols[index], calls, index))
			return error_unsupported(err, "%s lacks %s; upgrade it", runtime->library,
						 runtime->symbols[index]);
	if (runtime->newer_symbol)
		look_up(library, runtime->newer_symbol, calls, index);
	return 0;
}
