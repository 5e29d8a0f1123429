// SPDX-License-Identifier: GPL-2.0
/*
 * Stands in for NVIDIA's driver. Its nodes have major 195 and are not in sysfs;
 * /proc/driver/nvidia tells each GPU's minor. The file "epoch" there is the
 * simulator's own, and tells the stand-in NVML that the GPU was probed anew.
 */

#include <linux/fs.h>
#include <linux/module.h>
#include <linux/proc_fs.h>
#include <linux/seq_file.h>

#include "../gpusim.h"

#define NVIDIA_MAJOR 195

static struct proc_dir_entry *gpus;
static atomic_t users[256];

static int node_open(struct inode *inode, struct file *file)
{
	atomic_inc(&users[iminor(inode)]);
	return 0;
}

static int node_release(struct inode *inode, struct file *file)
{
	atomic_dec(&users[iminor(inode)]);
	return 0;
}

static const struct file_operations fops = {
	.owner = THIS_MODULE,
	.open = node_open,
	.release = node_release,
};

/* Any number would do; this one is not the GPU's rank, and tests can predict it. */
static unsigned int minor_of(const struct pci_dev *pdev)
{
	return pdev->bus->number;
}

static int information_show(struct seq_file *m, void *unused)
{
	struct pci_dev *pdev = m->private;

	seq_printf(m, "GPU UUID: \t GPU-%08x-0000-0000-8000-000000000000\n", pdev->bus->number);
	seq_printf(m, "Bus Location: \t %s\nDevice Minor: \t %u\n", pci_name(pdev), minor_of(pdev));
	return 0;
}

static int epoch_show(struct seq_file *m, void *unused)
{
	seq_printf(m, "%lu\n", (unsigned long)m->private);
	return 0;
}

/* As in the MIG user guide: each GPU has 15 GPU instances of 8 compute instances. */
static int mig_minors_show(struct seq_file *m, void *unused)
{
	int minor = 3, gpu, gi, ci;

	seq_puts(m, "config 1\nmonitor 2\n");
	for (gpu = 0; gpu < 32; gpu++) {
		for (gi = 0; gi < 15; gi++) {
			seq_printf(m, "gpu%d/gi%d/access %d\n", gpu, gi, minor++);
			for (ci = 0; ci < 8; ci++)
				seq_printf(m, "gpu%d/gi%d/ci%d/access %d\n", gpu, gi, ci, minor++);
		}
	}
	return 0;
}

static int probe(struct pci_dev *pdev, const struct pci_device_id *id)
{
	int err = gpusim_probe(pdev, "nvidia");
	struct proc_dir_entry *dir;

	if (err || pdev->is_virtfn)
		return err;
	dir = proc_mkdir(pci_name(pdev), gpus);
	proc_create_single_data("information", 0444, dir, information_show, pdev);
	proc_create_single_data("epoch", 0444, dir, epoch_show,
				(void *)(unsigned long)ktime_get_real_ns());
	pci_set_drvdata(pdev, dir);
	return 0;
}

static void remove(struct pci_dev *pdev)
{
	if (pdev->is_virtfn)
		return;
	/* The real driver hangs here; a warning fails the run sooner. */
	WARN(atomic_read(&users[minor_of(pdev)]), "removing a GPU that is in use");
	proc_remove(pci_get_drvdata(pdev));
}

static const struct pci_device_id ids[] = {
	{ GPUSIM_DISPLAY(PCI_VENDOR_ID_NVIDIA, PCI_ANY_ID) },
	{},
};
MODULE_DEVICE_TABLE(pci, ids);

static struct pci_driver standin = {
	.name = "nvidia",
	.id_table = ids,
	.probe = probe,
	.remove = remove,
};

static int __init nvidia_init(void)
{
	gpus = proc_mkdir("gpus", proc_mkdir("driver/nvidia", NULL));
	proc_create_single("mig-minors", 0444, proc_mkdir("driver/nvidia-caps", NULL),
			   mig_minors_show);
	WARN_ON(register_chrdev(NVIDIA_MAJOR, "nvidia", &fops));
	WARN_ON(pci_register_driver(&standin));
	return 0;
}

static void __exit nvidia_exit(void)
{
	pci_unregister_driver(&standin);
	unregister_chrdev(NVIDIA_MAJOR, "nvidia");
	remove_proc_subtree("driver/nvidia-caps", NULL);
	remove_proc_subtree("driver/nvidia", NULL);
}

module_init(nvidia_init);
module_exit(nvidia_exit);

MODULE_DESCRIPTION("Stand-in for nvidia");
MODULE_LICENSE("GPL");
