// SPDX-License-Identifier: GPL-2.0
/* bare ADDRESS [VFS]: only the sysfs writes that put a device, or new VFs, on vfio-pci */

#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void put(const char *device, const char *file, const char *value)
{
	char path[128];
	int fd;

	snprintf(path, sizeof(path), "/sys/bus/pci/%s%s/%s", *device ? "devices/" : "", device,
		 file);
	fd = open(path, O_WRONLY);
	if (fd < 0 || write(fd, value, strlen(value)) < 0 || close(fd))
		err(1, "%s", path);
}

int main(int argc, char **argv)
{
	char vf[16];
	int i;

	if (argc == 2) {
		put(argv[1], "driver_override", "vfio-pci");
		put(argv[1], "driver/unbind", argv[1]);
		put("", "drivers_probe", argv[1]);
		return 0;
	}
	put(argv[1], "sriov_drivers_autoprobe", "0");
	put(argv[1], "sriov_numvfs", argv[2]);
	for (i = 1; i <= strtol(argv[2], NULL, 10); i++) {
		snprintf(vf, sizeof(vf), "%.8s%02x.%d", argv[1], i >> 3 & 31, i & 7);
		put(vf, "driver_override", "vfio-pci");
		put("", "drivers_probe", vf);
	}
	put(argv[1], "sriov_drivers_autoprobe", "1");
	return 0;
}
