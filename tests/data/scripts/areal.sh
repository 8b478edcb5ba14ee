python3 train.py --config conf/areal.yaml scheduler.type=local ++gconfig.n_samples=4 rollout.backend=sglang:d2p1t1
