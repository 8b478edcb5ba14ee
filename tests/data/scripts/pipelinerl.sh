export CUDA_VISIBLE_DEVICES=0,1,2,3
python -m pipelinerl.launch --config-name=task output_dir=out world.actor_fraction=1 world.finetune_fraction=3
