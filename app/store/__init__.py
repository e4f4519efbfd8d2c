"""The results folder and the model file: schemas, upgrades and corrections."""
